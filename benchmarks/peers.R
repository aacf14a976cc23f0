# The R peers. Usage: Rscript peers.R JOB FILE...
# Each FILE holds numbers, and each peer writes its numbers to FILE.<peer> unless that exists.
arguments <- commandArgs(trailingOnly = TRUE)
invisible(suppressWarnings(suppressMessages(require(mgcv))))

answer <- function(file, peer, compute, package = sub("[0-9]+$", "", peer)) {
  out <- paste(file, peer, sep = ".")
  if (!file.exists(out) && requireNamespace(package, quietly = TRUE)) {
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

# In: m, m points to answer at, the sample. Out: the distribution function.
column_job <- function(file, v) {
  at <- v[1 + seq_len(v[1])]
  x <- v[-seq_len(1 + v[1])]
  answer(file, "mgcv", function() {
    spline <- adaptive_spline(x, -Inf, Inf)
    grid <- min(spline$fit$model$x) + spline$width * (seq(0, 800, by = 0.05) - 0.5)
    masses <- exp(spline$log_density(grid[-1] - spline$width / 40))
    approx(grid, c(0, cumsum(masses)) / sum(masses), at, rule = 2)$y
  })
  answer(file, "mclust", function() {
    suppressMessages(library(mclust))
    p <- densityMclust(x, plot = FALSE, verbose = FALSE)$parameters
    sapply(at, function(a) sum(p$pro * pnorm(a, p$mean, sqrt(p$variance$sigmasq))))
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

# Translation-invariant empirical-Bayes shrinkage, with a prior learned for each level.
shrunk_wavelets <- function(y, number, family) {
  transform <- wavethresh::wd(y, number, family, type = "station")
  levels <- wavethresh::nlevelsWT(transform)
  noise <- mad(wavethresh::accessD(wavethresh::wd(y, 8, "DaubLeAsymm"), levels - 1))
  for (level in seq_len(levels) - 1) {
    shrunk <- ashr::ash(wavethresh::accessD(transform, level), noise, mixcompdist = "normal")
    transform <- wavethresh::putD(transform, level, ashr::get_pm(shrunk))
  }
  wavethresh::AvBasis(wavethresh::convert(transform))
}

# In: evenly spaced samples, as many as a power of two. Out: the signal.
rough_job <- function(file, y) {
  data <- data.frame(t = seq_along(y), y = y)
  answer(file, "mgcv", function() fitted(bam(y ~ s(t, bs = "ad", k = 120, m = 8), data = data)))
  # Reflection spares the periodic transform a jump between the ends.
  both <- c(y, rev(y))
  answer(file, "haar", function() shrunk_wavelets(both, 1, "DaubExPhase")[seq_along(y)], "ashr")
  answer(file, "symlet", function() shrunk_wavelets(both, 8, "DaubLeAsymm")[seq_along(y)], "ashr")
}

# In: t, then y. Out: the least seconds for an adaptive spline with standard errors at 512 points.
adaptive_job <- function(file, v) {
  data <- data.frame(matrix(v, ncol = 2, dimnames = list(NULL, c("t", "y"))))
  at <- data.frame(t = seq(min(data$t), max(data$t), length.out = 512))
  for (k in c(40, 120)) {
    answer(file, paste0("mgcv", k), function() {
      once <- function() {
        predict(gam(y ~ s(t, bs = "ad", k = k), data = data, method = "REML"), at, se.fit = TRUE)
      }
      min(replicate(3, system.time(once())[["elapsed"]]))
    })
  }
}

# In: n, n t and n y to fit, then t to predict at. Out: the predictive means, then the sds.
prediction_job <- function(file, v) {
  n <- v[1]
  data <- data.frame(t = v[1 + seq_len(n)], y = v[1 + n + seq_len(n)])
  at <- data.frame(t = v[-seq_len(1 + 2 * n)])
  k <- min(40, length(unique(data$t)) %/% 2)
  answer(file, "gam", function() {
    fit <- gam(y ~ s(t, k = k), data = data, method = "REML")
    p <- predict(fit, at, se.fit = TRUE)
    c(p$fit, sqrt(p$se.fit^2 + fit$sig2))
  }, "mgcv")
  answer(file, "gaulss", function() {
    fit <- gam(list(y ~ s(t, k = k), ~ s(t, k = min(k, 10))), data = data, family = gaulss())
    p <- predict(fit, at, type = "response", se.fit = TRUE)
    c(p$fit[, 1], sqrt(p$se.fit[, 1]^2 + p$fit[, 2]^-2))
  }, "mgcv")
}

script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "pattern_peers.R"))

# In: m, m times to answer at, the times, and whether each is an event. Out: the hazard, from
# piecewise-exponential splines in time and in its square root.
hazard_job <- function(file, v) {
  at <- v[1 + seq_len(v[1])]
  rows <- matrix(v[-seq_len(1 + v[1])], ncol = 2)
  time <- rows[, 1]
  events <- time[rows[, 2] == 1]
  edges <- unique(c(0, quantile(events, seq_len(99) / 100), seq(0, max(time), length.out = 41)))
  edges <- sort(edges)
  cells <- data.frame(t = edges[-1] - diff(edges) / 2,
                      y = tabulate(findInterval(events, edges, all.inside = TRUE), length(edges) - 1),
                      risk = diff(sapply(edges, function(e) sum(pmin(time, e)))))
  for (root in 1:2) {
    answer(file, paste0("mgcv", root), function() {
      fit <- gam(y ~ s(I(t^(1 / root)), k = 20) + offset(log(risk)), family = poisson,
                 data = cbind(cells, root = root), method = "REML")
      exp(predict(fit, data.frame(t = at, risk = 1, root = root)))
    })
  }
}

# In: n, n x and n y to fit, then x and y to score. Out: the log density of each y given its x.
conditional_job <- function(file, v) {
  n <- v[1]
  data <- data.frame(x = v[1 + seq_len(n)], y = v[1 + n + seq_len(n)])
  at <- data.frame(matrix(v[-seq_len(1 + 2 * n)], ncol = 2, dimnames = list(NULL, c("x", "y"))))
  k <- min(20, length(unique(data$x)) %/% 2)
  answer(file, "gaulss", function() {
    fit <- gam(list(y ~ s(x, k = k), ~ s(x, k = min(k, 10))), data = data, family = gaulss())
    p <- predict(fit, at, type = "response")
    dnorm(at$y, p[, 1], 1 / p[, 2], log = TRUE)
  }, "mgcv")
}

job <- get(paste0(arguments[1], "_job"))
for (file in arguments[-1]) job(file, scan(file, quiet = TRUE))
