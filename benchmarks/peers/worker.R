# Runs cv.glmnet on the jobs it is sent. The protocol is in __init__.py.
suppressPackageStartupMessages(library(glmnet))
options(warn = -1)

families <- c(lasso = "gaussian", logistic = "binomial", multinomial = "multinomial",
              poisson = "poisson", multitask = "mgaussian", cox = "cox")

log_family <- function(variance, deviance) {
  quasi(link = "log", variance = list(
    name = "own", varfun = variance, validmu = function(mu) all(mu > 0),
    dev.resids = function(y, mu, wt) wt * deviance(y, mu),
    initialize = expression({n <- rep.int(1, nobs); mustart <- y + 0.1 * (y == 0)})))
}

tweedie_family <- function() log_family(function(mu) mu^1.5, function(y, mu) 4 * (sqrt(y) - sqrt(mu))^2 / sqrt(mu))

negative_binomial_family <- function(theta) {
  log_family(function(mu) mu + mu^2 / theta,
             function(y, mu) 2 * (y * log(pmax(y, 1) / mu) - (y + theta) * log((y + theta) / (mu + theta))))
}

# Returns a function that does the job once and gives the chosen penalty and ratio.
prepare <- function(folder) {
  array <- function(name) {
    path <- file.path(folder, name)
    if (file.exists(path)) readBin(path, "double", file.size(path) / 8)
  }
  settings <- as.list(read.dcf(file.path(folder, "settings"))[1, ])
  n <- as.integer(settings$n)
  p <- as.integer(settings$p)
  x <- array("X")
  x <- if (is.null(x)) {
    Matrix::sparseMatrix(i = array("indices"), p = array("indptr"), x = array("data"),
                         dims = c(n, p), index1 = FALSE)
  } else {
    matrix(x, n, p)
  }
  y <- drop(matrix(array("y"), n))
  family <- switch(settings$model, gamma = Gamma(link = "log"), tweedie = tweedie_family(),
                   "negative-binomial" = negative_binomial_family(as.numeric(settings$setting)),
                   families[[settings$model]])
  if (settings$model == "cox") {
    y <- if (ncol(y) == 2) survival::Surv(y[, 1], y[, 2]) else survival::Surv(y[, 1], y[, 2], y[, 3])
  }
  weights <- array("sample_weight")
  factors <- array("penalty_factor")
  if (is.null(factors)) factors <- rep(1, p)
  fold <- array("fold") + 1
  fit <- function() {
    cv.glmnet(x, y, weights = weights, foldid = fold, family = family, cox.ties = "efron",
              relax = settings$variant == "relaxed",
              standardize = as.logical(settings$standardize), penalty.factor = factors,
              lower.limits = if (as.logical(settings$positive)) 0 else -Inf,
              alpha = as.numeric(settings$l1_ratio),
              type.multinomial = if (is.null(array("feature_groups"))) "ungrouped" else "grouped",
              lambda.min.ratio = as.numeric(settings$floor))
  }
  if (settings$variant == "relaxed") {
    return(function() with(fit()$relaxed, list(lambda.min, paste(settings$l1_ratio, gamma.min))))
  }
  if (settings$job != "predict") return(function() list(fit()$lambda.min, settings$l1_ratio))
  model <- fit()
  function() {
    predict(model, x, s = "lambda.min")
    list(model$lambda.min, settings$l1_ratio)
  }
}

say <- function(line) {
  cat(line, "\n", sep = "")
  flush(stdout())
}

say(format(packageVersion("glmnet")))
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  if (line == "run") {
    start <- Sys.time()
    choice <- job()
    say(sprintf("%.9g %.17g %s", as.numeric(Sys.time() - start, units = "secs"), choice[[1]], choice[[2]]))
  } else {
    job <- prepare(line)
    say("ready")
  }
}
