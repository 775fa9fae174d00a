# smooth.Pspline by GCV on each curve: Rscript races.R DATA N ORDER
# DATA holds the times, the values and the weights, each a matrix of N rows. Prints the least
# time, then the fitted values.
given <- commandArgs(TRUE)
n <- as.integer(given[2])
values <- readBin(given[1], "double", file.size(given[1]) / 8)
data <- array(values, c(n, length(values) / n / 3, 3))
job <- function() sapply(seq_len(dim(data)[2]), function(j) {
  pspline::smooth.Pspline(data[, j, 1], data[, j, 2], data[, j, 3],
    norder = as.integer(given[3]), method = 3)$ysmth
})
fitted <- job()
times <- c()
while (length(times) < 3 || (sum(times) < 0.6 && length(times) < 300)) {
  start <- Sys.time()
  job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), fitted, sep = "\n")
