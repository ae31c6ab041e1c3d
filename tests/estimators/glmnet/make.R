# Writes the data and the results of cv.glmnet that test_migrating.py reads: run `Rscript make.R` in this folder.
library(glmnet)
set.seed(1)
n <- 60
X <- round(matrix(rnorm(n * 4), n) %*% diag(c(1, 2, 0.5, 1)), 2)
eta <- X[, 1] - 0.4 * X[, 2]
data <- data.frame(
  x = X, y1 = round(3 * (eta + rnorm(n)), 2), y2 = round(X[, 3] - eta + rnorm(n), 2),
  label = as.integer(eta + rnorm(n) > 0), class = as.integer(cut(rank(eta + rnorm(n)), 3)),
  count = rpois(n, exp(0.5 + 0.5 * eta)), offset = round(rnorm(n, sd = 0.3), 2),
  weight = round(runif(n, 0.5, 3), 1), fold = rep(c(1, 2, 3, 4, 1, 2, 1), length.out = n)
)
write.csv(data, "data.csv", row.names = FALSE, quote = FALSE)

cases <- with(data, list(
  gaussian = list(y = y1),
  ridge_share = list(y = y1, alpha = 0.4),
  factors = list(y = y1, penalty.factor = c(0.5, 3, 0, Inf)),
  positive = list(y = y1, lower.limits = 0),
  no_intercept = list(y = y1, intercept = FALSE, standardize = FALSE),
  mgaussian = list(y = cbind(y1, y2), family = "mgaussian"),
  binomial = list(y = label, family = "binomial"),
  multinomial = list(y = class, family = "multinomial"),
  grouped = list(y = class, family = "multinomial", type.multinomial = "grouped"),
  poisson = list(y = count, family = "poisson", offset = offset)
))
lambda <- 0.08
shared <- list(
  x = X, weights = data$weight, foldid = data$fold, lambda = c(0.3, lambda),
  control = list(thresh = 1e-15, maxit = 1e7)
)
lines <- sapply(names(cases), function(name) {
  fit <- do.call(cv.glmnet, c(shared, cases[[name]]))
  beta <- coef(fit, s = lambda)
  beta <- unlist(lapply(if (is.list(beta)) beta else list(beta), function(b) as.numeric(b)[-1]))
  paste(c(name, signif(c(lambda, fit$cvm[2], fit$cvsd[2], beta), 9)), collapse = " ")
})
writeLines(c(paste("# glmnet", packageVersion("glmnet"), "- case, lambda, cvm, cvsd, coefficients"), lines), "results.txt")
