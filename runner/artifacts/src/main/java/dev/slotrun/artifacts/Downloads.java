package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.download.Signer;
import dev.slotrun.artifacts.internal.model.Refusals;
import java.io.IOException;
import java.time.Instant;
import java.util.Optional;

/** Says which file a signed URL opens. A web server of the caller's answers {@code GET} below {@link #PATH} with it. */
public final class Downloads {
    public static final String PATH = "/downloads";

    final Signer signer;

    Downloads(Signer signer) {
        this.signer = signer;
    }

    /**
     * Empty if the URL was altered or has expired. Thread-safe.
     *
     * @param path what follows {@link #PATH} and its slash, decoded
     */
    public Optional<ArtifactFile> find(String path, String expires, String signature) {
        try {
            return signer.find(path, expires, signature, Instant.now());
        } catch (IOException failure) {
            throw Refusals.io("check a download's signature", failure);
        }
    }
}
