# Write real point patterns and their windows' rings. Usage: Rscript pattern_data.R FOLDER NAME...
# They come from the R package spatstat.data, whose help pages credit each one. NAME.MARK selects a type.
suppressMessages(library(spatstat))
arguments <- commandArgs(trailingOnly = TRUE)
for (name in arguments[-1]) {
  words <- strsplit(name, ".", fixed = TRUE)[[1]]
  pattern <- as.ppp(get(words[1]))
  if (length(words) > 1) pattern <- pattern[marks(pattern) == words[2]]
  rings <- as.polygonal(Window(pattern))$bdry
  corners <- lapply(seq_along(rings), function(i) cbind(i, rings[[i]]$x, rings[[i]]$y))
  rows <- rbind(cbind(0, pattern$x, pattern$y), do.call(rbind, corners))
  write.table(format(rows, digits = 17), file.path(arguments[1], name), quote = FALSE,
              row.names = FALSE, col.names = FALSE)
}
