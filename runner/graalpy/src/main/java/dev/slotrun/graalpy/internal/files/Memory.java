package dev.slotrun.graalpy.internal.files;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import java.io.File;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Path;

/** File systems in the heap. Their paths are spelled like the host's, because a step sees both in one tree. */
public final class Memory {
    private static final long LARGEST = Runtime.getRuntime().maxMemory() / 2;

    private Memory() {}

    public static FileSystem create(long maxBytes) {
        String root = name("/").toString();
        Configuration host = File.separatorChar == '/' ? Configuration.unix() : Configuration.windows();
        return Jimfs.newFileSystem(host.toBuilder()
                .setRoots(root)
                .setWorkingDirectory(root)
                .setAttributeViews("unix")
                .setMaxSize(Math.min(maxBytes, LARGEST))
                .setMaxCacheSize(1 << 20)
                .build());
    }

    /** A path as a step names it. */
    public static Path name(String absolute) {
        return Path.of(absolute).toAbsolutePath();
    }

    public static Path at(FileSystem memory, Path name) {
        return memory.getPath(name.toString());
    }

    static boolean holds(Path path) {
        return !path.getFileSystem().equals(FileSystems.getDefault());
    }
}
