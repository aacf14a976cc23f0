# The R peers. Usage: Rscript peers.R JOB FILE...
# Each FILE holds numbers, and each peer writes its numbers to FILE.<peer> unless that exists.
arguments <- commandArgs(trailingOnly = TRUE)
invisible(suppressWarnings(suppressMessages(require(mgcv))))

answer <- function(file, peer, compute) {
  out <- paste(file, peer, sep = ".")
  if (!file.exists(out) && requireNamespace(sub("[0-9]+$", "", peer), quietly = TRUE)) {
    capture.output(values <- suppressWarnings(tryCatch(compute(), error = function(e) NaN)))
    writeLines(sprintf("%.17g", values), out)
  }
}
slope <- function(f, x, step) (f(x + step) - f(x - step)) / (2 * step)

adaptive_spline <- function(x, low, high) {
  margin <- 0.1 * diff(range(x))
  edges <- seq(max(low, min(x) - margin), min(high, max(x) + margin), length.out = 801)
  bins <- data.frame(x = (edges[-1] + edges[-801]) / 2,
                     y = tabulate(findInterval(x, edges, all.inside = TRUE), 800))
  fit <- gam(y ~ s(x, bs = "ad", k = 60), family = poisson, data = bins, method = "REML")
  width <- edges[2] - edges[1]
  list(width = width, fit = fit, log_density = function(at) {
    as.numeric(predict(fit, data.frame(x = at))) - log(length(x) * width)
  })
}

# In: low, high, m, m points to answer at, the sample. Out: the density, its slope, the score.
density_job <- function(file, v) {
  at <- v[3 + seq_len(v[3])]
  x <- v[-seq_len(3 + v[3])]
  from_log <- function(f, step) c(exp(f(at)), exp(f(at)) * slope(f, at, step), slope(f, at, step))
  answer(file, "mgcv", function() {
    spline <- adaptive_spline(x, v[1], v[2])
    from_log(spline$log_density, spline$width / 1000)
  })
  answer(file, "logspline", function() {
    bounds <- list(lbound = v[1], ubound = v[2])
    fit <- do.call(logspline::logspline, c(list(x), bounds[is.finite(v[1:2])]))
    from_log(function(z) log(logspline::dlogspline(z, fit)), 1e-6 * IQR(x))
  })
  answer(file, "ks", function() {
    bandwidth <- function(order) ks::hpi(x, deriv.order = order, bgridsize = 4001)
    exact <- function(order, h) {
      fit <- ks::kdde(x, h = h, deriv.order = order, gridsize = 4001, bgridsize = 4001)
      approx(fit$eval.points, fit$estimate, at, rule = 2)$y
    }
    h <- bandwidth(1)
    c(exact(0, bandwidth(0)), exact(1, h), exact(1, h) / pmax(exact(0, h), 1e-12))
  })
}

# In: a sample. Out: the least seconds for a fit with standard errors at 512 points.
timing_job <- function(file, x) {
  answer(file, "mgcv", function() {
    at <- data.frame(x = seq(min(x), max(x), length.out = 512))
    once <- function() predict(adaptive_spline(x, -Inf, Inf)$fit, at, se.fit = TRUE)
    min(replicate(3, system.time(once())[["elapsed"]]))
  })
}

# In: t, then y. Out: the first and second derivatives at t.
signal_job <- function(file, v) {
  data <- data.frame(matrix(v, ncol = 2, dimnames = list(NULL, c("t", "y"))))
  # The default penalty, and one of higher order that suits second derivatives.
  for (order in 2:3) {
    answer(file, paste0("mgcv", order), function() {
      fit <- gam(y ~ s(t, k = 60, m = order), data = data, method = "REML")
      f <- function(at) as.numeric(predict(fit, data.frame(t = at)))
      c(slope(f, data$t, 1e-4), slope(function(at) slope(f, at, 1e-3), data$t, 1e-3))
    })
  }
}

# In: width, height, n, n x and n y to fit, then x and y to predict. Out: the intensity at the
# latter, and last its integral.
pattern_job <- function(file, v) {
  n <- v[3]
  seen <- matrix(v[3 + seq_len(2 * n)], ncol = 2)
  unseen <- matrix(v[-seq_len(3 + 2 * n)], ncol = 2)
  answer(file, "spatstat", function() {
    suppressMessages(library(spatstat))
    pattern <- ppp(seen[, 1], seen[, 2], c(0, v[1]), c(0, v[2]))
    image <- density(pattern, bw.ppl(pattern), dimyx = 256, diggle = TRUE, positive = TRUE)
    c(lookup.im(image, unseen[, 1], unseen[, 2]), integral(image))
  })
  answer(file, "mgcv", function() {
    counts <- round(sqrt(5000 * c(v[1] / v[2], v[2] / v[1])))
    edges <- lapply(1:2, function(i) seq(0, v[i], length.out = counts[i] + 1))
    cells <- expand.grid(lapply(setNames(edges, c("x", "y")), function(e) e[-1] - e[2] / 2))
    index <- lapply(1:2, function(i) findInterval(seen[, i], edges[[i]], all.inside = TRUE))
    cells$n <- tabulate(index[[1]] + counts[1] * (index[[2]] - 1), nrow(cells))
    fit <- bam(n ~ s(x, y, k = if (n > 1000) 400 else 100), family = poisson, data = cells,
               method = "fREML", discrete = TRUE)
    at <- data.frame(x = unseen[, 1], y = unseen[, 2])
    c(predict(fit, at, type = "response") * nrow(cells) / (v[1] * v[2]), sum(fitted(fit)))
  })
}

job <- get(paste0(arguments[1], "_job"))
for (file in arguments[-1]) job(file, scan(file, quiet = TRUE))
