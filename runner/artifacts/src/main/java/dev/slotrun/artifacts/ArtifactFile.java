package dev.slotrun.artifacts;

import java.io.IOException;
import java.io.InputStream;

/** One file of an artifact. */
public interface ArtifactFile {
    /** Plain names joined by {@code /}, so it cannot lead out of a folder. */
    String path();

    long size();

    String sha256();

    boolean executable();

    String contentType();

    /**
     * Reads the content. If it no longer matches its digest, the read that would return its last byte throws
     * {@link ArtifactException} instead, so publish nothing before the end.
     */
    InputStream open() throws IOException;

    /** Reads from an offset that lies within the content. The digest is checked only if that is 0. */
    default InputStream open(long from) throws IOException {
        InputStream content = open();
        content.skipNBytes(from);
        return content;
    }
}
