# Times one job of an R peer: Rscript peers.R JOB DATA N CURVES
# DATA holds t, then each curve, as doubles. Prints the seconds and the mean df.
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[3])
table <- matrix(readBin(arguments[2], "double", n * (as.integer(arguments[4]) + 1)), n)
t <- table[, 1]
Y <- table[, -1, drop = FALSE]
over_curves <- function(df) function() mean(apply(Y, 2, df))
acceleration <- function() fda::vec2Lfd(c(0, (2 * pi / 365)^2, 0), c(0, 365))

job <- switch(arguments[1],
  smooth.spline = over_curves(function(y) smooth.spline(t, y)$df),
  Pspline2 = over_curves(function(y) pspline::smooth.Pspline(t, y, method = 3)$df),
  Pspline4 = over_curves(function(y) pspline::smooth.Pspline(t, y, norder = 4, method = 3)$df),
  penalty = function() {
    basis <- fda::create.bspline.basis(c(0, 365), 200, 6)
    sum(diag(fda::eval.penalty(basis, acceleration())))
  },
  weather = function() {
    basis <- fda::create.fourier.basis(c(0, 365), 65)
    fit <- function(power) fda::smooth.basis(t, Y, fda::fdPar(basis, acceleration(), 10^power))
    fit(optimize(function(power) sum(fit(power)$gcv), c(-2, 10))$minimum)$df
  },
  scasm = {
    suppressMessages(library(mgcv))
    over_curves(function(y) sum(scasm(y ~ s(t, bs = "sc", xt = "m+", k = 15))$edf))
  }
)

result <- job()
times <- c()
while (length(times) < 3 || (sum(times) < 0.6 && length(times) < 300)) {
  start <- Sys.time()
  job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), result, "\n")
