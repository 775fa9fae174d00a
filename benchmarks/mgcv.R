# mgcv's REML fit of each curve: Rscript mgcv.R DATA N CURVES
# DATA holds t, then each curve, as doubles. It is overwritten with each fit and its standard errors.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
table <- matrix(readBin(arguments[1], "double", n * (as.integer(arguments[3]) + 1)), n)
t <- table[, 1]
fitted <- function(y) {
  fit <- gam(y ~ s(t, bs = "cr", k = min(n - 1, 50)), method = "REML")
  unlist(predict(fit, se.fit = TRUE, unconditional = TRUE))
}
writeBin(as.vector(apply(table[, -1, drop = FALSE], 2, fitted)), arguments[1])
