# Fits each column of a table with a peer. Prints the least time of one fit, then the fitted values.
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
table <- as.matrix(read.table(given[1]))
peer <- given[2]
level <- as.numeric(given[3])
k <- as.integer(given[4])
fit_one <- function(y) {
  data <- data.frame(t = table[, 1], w = table[, 2], y = y)
  form <- y ~ s(t, bs = "cr", k = k)
  if (peer == "qgam") {
    capture.output(fit <- qgam::qgam(form, data, qu = level))
    return(fitted(fit))
  }
  family <- switch(sub("bam ", "", peer), scat = scat(), poisson = poisson(),
    quasipoisson = quasipoisson(), binomial = binomial())
  if (startsWith(peer, "bam")) fitted(bam(form, family, data, weights = w, discrete = TRUE))
  else fitted(gam(form, family, data, weights = w, method = "REML"))
}
least <- Inf
fits <- apply(table[, -(1:2), drop = FALSE], 2, function(y) {
  start <- Sys.time()
  fit <- suppressWarnings(fit_one(y))
  least <<- min(least, as.numeric(Sys.time() - start, units = "secs"))
  fit
})
cat(least, fits, sep = "\n")
