package dev.slotrun.relay.service;

import java.time.Instant;
import java.util.List;

/**
 * What {@code release.json} says of a frozen copy of a Relay.
 *
 * @param version such as {@code v2}
 * @param workspace such as {@code Workflow/parcel-quote}
 * @param hash SHA-256, in hex, over each file in byte order of its path: path, NUL, content, NUL
 * @param files the paths, in that order
 * @param format of its record; 0 if that names none
 */
public record Release(
        String version,
        String workspace,
        String hash,
        Instant publishedAt,
        List<String> functions,
        String outputStepId,
        List<String> files,
        int format) {}
