# Least squares on three factorial data sets, with aliased terms and unequal cells. Run from the repository root.

OUTPUT <- "tests/data"
cases <- list(
  quine = list(data = MASS::quine, formula = "Days ~ Eth * Sex * Age * Lrn"),
  npk = list(data = transform(npk, block = paste0("b", block), N = paste0("n", N), P = paste0("p", P), K = paste0("k", K)),
             formula = "yield ~ block + N * P * K"),
  moore = list(data = with(carData::Moore, data.frame(conformity, fcategory, status = partner.status)),
               formula = "conformity ~ fcategory * status")
)

values <- lapply(names(cases), function(name) {
  case <- cases[[name]]
  write.csv(case$data, file.path(OUTPUT, paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
  fit <- lm(as.formula(case$formula), case$data)
  table <- car::Anova(fit, type = 2, singular.ok = TRUE)
  terms <- head(rownames(table), -1)
  list(
    formula = case$formula,
    coefficients = unname(coef(fit)),
    names = names(coef(fit)),
    fitted = unname(fitted(fit)),
    terms = terms,
    df = table[terms, "Df"],
    sums_of_squares = table[terms, "Sum Sq"],
    residual_sum_of_squares = deviance(fit)
  )
})

jsonlite::write_json(
  setNames(values, names(cases)), file.path(OUTPUT, "factorial_values.json"),
  digits = I(17), auto_unbox = TRUE, na = "null", pretty = TRUE
)
