package dev.slotrun.artifacts.internal.validate;

import dev.slotrun.artifacts.ArtifactFile;
import java.io.IOException;
import java.io.InputStream;
import org.apache.commons.io.function.IOSupplier;

/** A file that is not in the store, or has another path than it has there. */
record HeldFile(String path, long size, String sha256, IOSupplier<InputStream> content) implements ArtifactFile {
    static HeldFile renamed(String path, ArtifactFile file) {
        return new HeldFile(path, file.size(), file.sha256(), file::open);
    }

    @Override
    public boolean executable() {
        return false;
    }

    /** Only exports are ever sent to a server. */
    @Override
    public String contentType() {
        return "application/json";
    }

    @Override
    public InputStream open() throws IOException {
        return content.get();
    }
}
