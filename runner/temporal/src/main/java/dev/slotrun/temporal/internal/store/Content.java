package dev.slotrun.temporal.internal.store;

import org.jspecify.annotations.Nullable;

/**
 * A file's bytes, as a document names them.
 *
 * @param base64 the bytes themselves if they are few, which saves a request; otherwise they are a blob
 */
public record Content(String sha256, long size, @Nullable String base64) {}
