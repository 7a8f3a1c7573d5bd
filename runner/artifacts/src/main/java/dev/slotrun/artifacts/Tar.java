package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.intake.FolderWriter;
import dev.slotrun.artifacts.internal.model.Bounds;
import dev.slotrun.base.Descriptor;
import dev.slotrun.base.Growth;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;

/** A folder to and from a tar, for what travels as one and is no artifact. */
public final class Tar {
    private Tar() {}

    /** Writes the files and folders of a tree that is this process's own, with their modes. The stream stays open. */
    public static void pack(Path folder, OutputStream out) throws IOException {
        TarArchiveOutputStream tar = writerTo(out);
        try (Descriptor top = Descriptor.openFolder(folder)) {
            new UntrustedTree(top, UntrustedTree.Limits.of(Long.MAX_VALUE, Long.MAX_VALUE), Reopener.NONE)
                    .walk(entry -> {
                        boolean isFolder = entry.status().isFolder();
                        var header = new TarArchiveEntry(entry.path() + (isFolder ? "/" : ""), true);
                        header.setMode(entry.status().permissions());
                        header.setModTime(0);
                        header.setSize(isFolder ? 0 : entry.status().size());
                        tar.putArchiveEntry(header);
                        if (!isFolder) {
                            try (InputStream content = entry.open()) {
                                content.transferTo(tar);
                            }
                        }
                        tar.closeArchiveEntry();
                        return true;
                    });
        }
        tar.finish();
    }

    /**
     * Unpacks an untrusted tar or tar.gz into an empty folder, whose path has no link in it. Each member stays as private and
     * as executable as it was. After a failure, the caller removes the folder.
     *
     * @throws ArtifactException if the archive is damaged, is past the limits, or holds a link, a special file or a bad path
     * @throws IOException only if the disk fails or is full
     */
    public static void unpack(InputStream archive, Path folder, ArtifactLimits limits, Growth growth)
            throws IOException {
        FolderWriter.unpack(archive, folder, new Bounds(limits.files(), limits.bytes()), growth);
    }

    static TarArchiveOutputStream writerTo(OutputStream out) {
        var tar = new TarArchiveOutputStream(out, StandardCharsets.UTF_8.name());
        tar.setLongFileMode(TarArchiveOutputStream.LONGFILE_POSIX);
        tar.setBigNumberMode(TarArchiveOutputStream.BIGNUMBER_POSIX);
        tar.setAddPaxHeadersForNonAsciiNames(true);
        return tar;
    }
}
