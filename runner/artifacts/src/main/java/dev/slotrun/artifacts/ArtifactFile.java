package dev.slotrun.artifacts;

import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.base.Sha256;
import dev.slotrun.staging.FileTree;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.NoSuchFileException;
import java.security.MessageDigest;

/** One file of an artifact. */
public final class ArtifactFile implements FileTree.File {
    private final Storage storage;
    private final ArtifactRef artifact;
    private final String path;
    private final Document.File document;

    ArtifactFile(Storage storage, ArtifactRef artifact, String path, Document.File document) {
        this.storage = storage;
        this.artifact = artifact;
        this.path = path;
        this.document = document;
    }

    /** Plain names joined by {@code /}, so it cannot lead out of a folder. */
    @Override
    public String path() {
        return path;
    }

    @Override
    public long size() {
        return blob().size();
    }

    @Override
    public String sha256() {
        return blob().sha256();
    }

    @Override
    public boolean executable() {
        return blob().executable();
    }

    @Override
    public String contentType() {
        return document.contentType();
    }

    /**
     * Reads the content. If it no longer matches its digest, the read that would return its last byte throws
     * {@link ArtifactException} instead, so publish nothing before the end.
     */
    @Override
    public InputStream open() throws IOException {
        try {
            return new Checked(storage.openBlob(sha256()));
        } catch (NoSuchFileException _) {
            throw damaged("is missing from the store");
        }
    }

    Blob blob() {
        return document.blob();
    }

    private ArtifactException damaged(String problem) {
        return new ArtifactException(
                Reason.DAMAGED,
                "the content of %s in %s %s; put the same file again to mend it"
                        .formatted(PlainPaths.quote(path), artifact, problem));
    }

    private final class Checked extends InputStream {
        private final InputStream in;
        private final MessageDigest digest = Sha256.newDigest();
        private long left = size();
        private boolean proven;

        Checked(InputStream in) {
            this.in = in;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
        }

        @Override
        public int read(byte[] buffer, int offset, int length) throws IOException {
            if (proven || length == 0) {
                return length == 0 ? 0 : -1;
            }
            int count = in.read(buffer, offset, length);
            if (count > 0) {
                digest.update(buffer, offset, count);
                left -= count;
            }
            if (left <= 0 || count < 0) {
                // A short read ends at the end of the blob; after a full one, more may follow.
                boolean more = count == length && in.read() >= 0;
                if (left != 0 || more || !Sha256.hex(digest).equals(sha256())) {
                    throw damaged("no longer matches its digest");
                }
                proven = true;
            }
            return count;
        }

        @Override
        public void close() throws IOException {
            in.close();
        }
    }
}
