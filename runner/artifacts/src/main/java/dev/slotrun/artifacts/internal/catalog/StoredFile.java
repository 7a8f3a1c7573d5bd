package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.base.CheckedStream;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;

/** A file whose content is read from the store when it is asked for. */
public record StoredFile(Holdings holdings, ArtifactRef artifact, String path, String contentType, Blob blob)
        implements ArtifactFile, FileTree.File {

    @Override
    public long size() {
        return blob.size();
    }

    @Override
    public String sha256() {
        return blob.sha256();
    }

    @Override
    public boolean executable() {
        return blob.executable();
    }

    @Override
    public InputStream open() throws IOException {
        InputStream content = holdings.openBlob(sha256()).orElseThrow(() -> damaged("is missing from the store"));
        return new CheckedStream(content, sha256(), size(), _ -> {
            throw damaged("no longer matches its digest");
        });
    }

    @Override
    public InputStream open(long from) throws IOException {
        return from == 0
                ? open()
                : holdings.openBlob(sha256(), from).orElseThrow(() -> damaged("is missing from the store"));
    }

    /** Reads no content. */
    public void requirePresent() throws IOException {
        if (!holdings.hasBlob(sha256(), size())) {
            throw damaged("is missing from the store, or has another size");
        }
    }

    private ArtifactException damaged(String problem) {
        return new ArtifactException(
                Reason.DAMAGED,
                "the content of %s in %s %s; put the same file again to mend it"
                        .formatted(PlainPaths.quote(path), artifact, problem));
    }
}
