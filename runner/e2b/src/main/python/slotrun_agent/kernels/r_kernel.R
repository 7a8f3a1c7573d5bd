# Runs cells in one R. agent/contexts.py describes what it reads and writes, here on descriptors 4 and 5.
local({
  cells <- file("/dev/fd/4", "rb", raw = TRUE)
  events <- file("/dev/fd/5", "wb", raw = TRUE)

  emit <- function(...) {
    flush(stdout())
    writeLines(jsonlite::toJSON(list(...), auto_unbox = TRUE), events, useBytes = TRUE)
    flush(events)
  }

  read_field <- function() {
    bytes <- raw()
    while (length(byte <- readBin(cells, "raw")) && byte != 0) bytes[length(bytes) + 1] <- byte
    if (!length(byte)) quit("no")
    enc2utf8(rawToChar(bytes))
  }

  # A device is opened only when a cell draws. Each page becomes a result.
  pages <- tempfile()
  dir.create(pages)
  options(warn = 1, device = function() png(file.path(pages, "%04d.png"), 840, 840, res = 120))
  emit_pages <- function() {
    graphics.off()
    for (page in list.files(pages, full.names = TRUE)) {
      encoded <- gsub("\n", "", jsonlite::base64_enc(readBin(page, "raw", file.size(page))))
      emit(type = "result", is_main_result = FALSE, text = "plot without title", png = encoded)
      unlink(page)
    }
  }

  run <- function(code) {
    parts <- parse(text = code, keep.source = FALSE)
    for (index in seq_along(parts)) {
      outcome <- withVisible(eval(parts[[index]], globalenv()))
      shown <- if (outcome$visible) capture.output(print(outcome$value))
      if (length(shown)) emit(type = "result", is_main_result = index == length(parts), text = paste(shown, collapse = "\n"))
    }
  }

  with_variables <- function(pairs, work) {
    names <- sub("(?s)=.*", "", pairs, perl = TRUE)
    before <- if (length(names)) Sys.getenv(names, NA, names = TRUE)
    set <- function(values) if (length(values)) do.call(Sys.setenv, as.list(values))
    on.exit({
      Sys.unsetenv(names)
      set(before[!is.na(before)])
    })
    set(setNames(sub("^[^=]*=", "", pairs), names))
    work
  }

  fail <- function(name, value) emit(type = "error", name = name, value = value, traceback = paste("Error:", value))
  emit(type = "end")
  repeat {
    suspendInterrupts({
      code <- read_field()
      pairs <- character()
      while (nzchar(pair <- read_field())) pairs <- c(pairs, pair)
    })
    tryCatch(
      with_variables(pairs, run(code)),
      error = function(error) fail("ERROR", conditionMessage(error)),
      interrupt = function(interrupt) fail("Interrupt", "The cell was interrupted")
    )
    suspendInterrupts({
      emit_pages()
      emit(type = "end")
    })
  }
})
