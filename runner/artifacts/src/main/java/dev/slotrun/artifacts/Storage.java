package dev.slotrun.artifacts;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Where a store keeps its bytes: blobs by digest, and documents that are written once. Many threads and processes may
 * use one storage at a time.
 *
 * <p>A digest is a SHA-256 in lower-case hex. A key is plain ASCII names joined by {@code /}.
 */
public interface Storage {

    /** Keeps everything in a folder, which is made at the first write. It may be shared if it has locks and hard links. */
    static Storage inFolder(Path folder) {
        return new FolderStorage(folder.toAbsolutePath());
    }

    /** A part with documents and blobs of its own, which no other part's {@link #list} or {@link #prune} sees. */
    Storage part(String name);

    /** The parts whose {@link #workFolder} a killed process may have left files in. */
    default List<String> parts() throws IOException {
        return List.of();
    }

    /**
     * Reads a blob. The caller checks the digest.
     *
     * @throws java.nio.file.NoSuchFileException if there is none
     */
    InputStream openBlob(String sha256) throws IOException;

    Optional<byte[]> readDocument(String key) throws IOException;

    /** Lets memory be reserved before a document is read. 0 if it is missing, or if that is dear to find out. */
    default long sizeOfDocument(String key) throws IOException {
        return 0;
    }

    /** The names directly below a key, or at the top for the empty key, in any order. */
    List<String> list(String key) throws IOException;

    /**
     * Stores the blobs, replacing any that is damaged, and then the document, unless its key is taken. Whoever can read
     * the document can read the blobs, also after a power cut.
     *
     * @param blobs local files by digest, which the caller may delete afterwards but never changes
     * @return false if the key was taken
     */
    boolean putIfAbsent(String key, byte[] document, Map<String, Path> blobs) throws IOException;

    /** Deletes the blobs that are not in use. It must spare those of a put that is under way. */
    Reclaimed prune(BlobsInUse inUse) throws IOException;

    /** A private folder on this machine for files on their way in or out. It need not exist yet. */
    Path workFolder();

    /** What of this storage lies on this machine's disk, the work folder included. It need not exist yet. */
    default Path localFolder() {
        return workFolder();
    }

    /** Reads the documents, and answers with every digest that they name. */
    interface BlobsInUse {
        Set<String> find() throws IOException;
    }

    /** What a prune deleted. */
    record Reclaimed(long files, long bytes) {}
}
