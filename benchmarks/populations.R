# Fits a long table of t, subject and y by gamm. Prints the time, then the values at every row.
suppressMessages(library(mgcv))
data <- read.table(commandArgs(TRUE)[1], col.names = c("t", "id", "y"), na.strings = "nan")
data$id <- factor(data$id)
start <- Sys.time()
fit <- suppressWarnings(gamm(y ~ s(t) + s(t, id, bs = "fs"), data = na.omit(data)))
cat(as.numeric(Sys.time() - start, units = "secs"), predict(fit$gam, data), sep = "\n")
