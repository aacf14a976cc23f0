# The peers' jobs on point patterns, for peers.R. Each input starts with a window, as `for_r` gives it.

# The window, and a function that takes the next m rows of k numbers, or all the rest.
reader <- function(v) {
  suppressMessages(library(spatstat))
  used <- 0
  take <- function(m = NULL, k = 1) {
    if (is.null(m)) m <- (length(v) - used) / k
    force(m)
    used <<- used + m * k
    matrix(v[used - m * k + seq_len(m * k)], ncol = k, byrow = TRUE)
  }
  rings <- lapply(c(take(c(take(1)))), function(m) {
    corners <- take(m, 2)
    list(x = corners[, 1], y = corners[, 2])
  })
  list(window = owin(poly = rings, check = FALSE), take = take)
}
as_pattern <- function(xy, window) ppp(xy[, 1], xy[, 2], window = window, check = FALSE)
at_points <- function(image, xy) {
  safelookup(image, ppp(xy[, 1], xy[, 2], window = Frame(image), check = FALSE), warn = FALSE)
}

# In: n, n points to fit, then points to predict. Out: the intensity at those, and last its integral.
pattern_job <- function(file, v) {
  input <- reader(v)
  window <- input$window
  seen <- as_pattern(input$take(c(input$take(1)), 2), window)
  unseen <- input$take(k = 2)
  step <- sqrt(area(Frame(window))) / 256
  scored <- function(image) {
    image <- eval.im(pmax(image, 1e-3 * intensity(seen)))  # so that no one point is ruinous
    c(at_points(image, unseen), integral(image))
  }
  delayedAssign("width", bw.ppl(seen, ns = 32, srange = c(step, 128 * step), shortcut = FALSE))
  answer(file, "spatstat", function() scored(density(seen, width, eps = step, diggle = TRUE)))
  answer(file, "adaptive", function() {
    # Abramson's widths, with the overall one chosen by leave-one-out likelihood.
    widths <- lapply(c(0.7, 1, 1.4, 2), function(f) bw.abram(seen, f * width, hp = 2 * width))
    left_out <- sapply(widths, function(bw) {
      values <- densityAdaptiveKernel(seen, bw, at = "points", ngroups = 12, diggle = TRUE)
      sum(log(pmax(values, 1e-3 * intensity(seen))))
    })
    best <- widths[[which.max(left_out)]]
    scored(densityAdaptiveKernel(seen, best, ngroups = 12, eps = step, diggle = TRUE))
  }, "spatstat")
  answer(file, "mgcv", function() {
    areas <- pixellate(window, eps = sqrt(area(window) / 5000))
    cells <- setNames(as.data.frame(areas), c("x", "y", "area"))
    cells$n <- as.data.frame(pixellate(seen, xy = areas, padzero = TRUE))$value
    cells <- cells[cells$area > 1e-6 * max(cells$area), ]
    fit <- bam(n ~ s(x, y, k = if (npoints(seen) > 300) 400 else 100) + offset(log(area)),
               family = poisson, data = cells, method = "fREML", discrete = TRUE)
    at <- data.frame(x = unseen[, 1], y = unseen[, 2], area = 1)
    c(exp(predict(fit, at, discrete = FALSE)), sum(fitted(fit)))
  })
}

# In: n, n rows of (x, y, is a case), then points. Out: the probability of a case at those.
risk_job <- function(file, v) {
  input <- reader(v)
  rows <- input$take(c(input$take(1)), 3)
  at <- input$take(k = 2)
  pattern <- as_pattern(rows, input$window) %mark% factor(rows[, 3])
  answer(file, "spatstat", function() {
    at_points(relrisk(pattern, bw.relrisk(pattern, hmax = diameter(Frame(pattern)) / 2)), at)
  })
}

# In: n, n rows of (x, y, count, population), then points. Out: the rate at those.
district_job <- function(file, v) {
  input <- reader(v)
  rows <- setNames(data.frame(input$take(c(input$take(1)), 4)), c("x", "y", "n", "people"))
  at <- setNames(data.frame(input$take(k = 2), 1), c("x", "y", "people"))
  answer(file, "mgcv", function() {
    fit <- gam(n ~ s(x, y, k = 80) + offset(log(people)), family = poisson, data = rows,
               method = "REML")
    predict(fit, at, type = "response")
  })
}
