# Write the point patterns that patterns.py reads. Usage: Rscript benchmarks/data.R FOLDER
# They come from the R package spatstat.data, whose help pages credit each one.
suppressMessages(library(spatstat))
folder <- commandArgs(trailingOnly = TRUE)[1]
dir.create(folder, showWarnings = FALSE, recursive = TRUE)

save_table <- function(table, name) {
  write.csv(table, file.path(folder, paste0(name, ".csv")), row.names = FALSE, na = "")
}
pixels <- function(images) {
  centres <- expand.grid(x = images[[1]]$xcol, y = images[[1]]$yrow)
  cbind(centres, lapply(images, function(image) as.vector(t(as.matrix(image)))))
}

save_table(as.data.frame(bei), "bei")
save_table(pixels(bei.extra), "bei_rasters")
save_table(setNames(as.data.frame(lansing), c("x", "y", "species")), "lansing")
save_table(pixels(gorillas.extra[c("elevation", "vegetation")]), "gorillas_rasters")
for (name in c("gorillas", "clmfires")) {
  save_table(as.data.frame(get(name)), name)
  save_table(as.data.frame(vertices(Window(get(name)))), paste0(name, "_window"))
}
