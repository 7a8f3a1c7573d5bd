package dev.slotrun.staging;

import dev.slotrun.base.Sha256;
import dev.slotrun.staging.internal.loads.LoadParameters;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Files to give to a command, by path. Immutable, and costly to make, so keep one for repeated loads. */
public final class FileTree {
    public final List<File> files;
    public final boolean oneFile;
    final boolean hasExecutable;

    /** Every folder that the files need, parents first. */
    public final List<String> folders;

    /** Equal for trees that stage alike. */
    final String fingerprint;

    /** About what it takes on disk, where even a small file fills a page. */
    public final long footprint;

    private @Nullable LoadParameters parameters;

    /** One file of a tree. */
    public interface File {
        String path();

        long size();

        String sha256();

        boolean executable();

        String contentType();

        /** The stream must fail rather than end if the content is not what the digest says. */
        InputStream open() throws IOException;
    }

    /**
     * Checks the paths again, whoever checked them before.
     *
     * @param oneFile whether this is the one-file shape, whose manifest names no path
     * @throws IllegalArgumentException for a path that is not plain
     */
    public FileTree(Collection<? extends File> files, boolean oneFile) {
        this.files = List.copyOf(files);
        this.oneFile = oneFile;
        this.hasExecutable = this.files.stream().anyMatch(File::executable);
        List<String> problems =
                PlainPaths.problems(this.files.stream().map(File::path).toList());
        if (!problems.isEmpty()) {
            throw new IllegalArgumentException(problems.getFirst());
        }
        SortedSet<String> needed = new TreeSet<>();
        StringBuilder identity = new StringBuilder().append(oneFile);
        long bytes = 0;
        for (File file : this.files) {
            String folder = PlainPaths.parent(file.path());
            while (!folder.isEmpty() && needed.add(folder)) {
                folder = PlainPaths.parent(folder);
            }
            identity.append('\0').append(file.path()).append('\0').append(file.sha256());
            identity.append(file.executable()).append(file.contentType());
            bytes += file.size();
        }
        this.folders = List.copyOf(needed);
        this.fingerprint = Sha256.hex(identity.toString());
        this.footprint = bytes + 4096L * (this.files.size() + folders.size());
    }

    synchronized LoadParameters parameters() {
        if (parameters == null) {
            parameters = new LoadParameters(this);
        }
        return parameters;
    }
}
