package dev.slotrun.app;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarFile;
import java.util.jar.Manifest;

/**
 * Takes the signatures off some jars. Every start reads their manifests, which hold a digest for each class, and
 * nothing asks who signed them.
 */
@TrustedPaths(OWN)
public final class SignedJars {
    private SignedJars() {}

    public static void main(String[] jars) throws IOException {
        for (String name : jars) {
            Path draft = Files.copy(Path.of(name), Path.of(name + ".draft"), REPLACE_EXISTING, COPY_ATTRIBUTES);
            try (FileSystem jar = FileSystems.newFileSystem(draft)) {
                unsign(jar);
            }
            Files.move(draft, Path.of(name), ATOMIC_MOVE);
        }
    }

    private static void unsign(FileSystem jar) throws IOException {
        try (DirectoryStream<Path> signatures = Files.newDirectoryStream(jar.getPath("META-INF"), "*.{SF,DSA,RSA}")) {
            for (Path signature : signatures) {
                Files.delete(signature);
            }
        }
        Manifest manifest;
        try (InputStream in = Files.newInputStream(jar.getPath(JarFile.MANIFEST_NAME))) {
            manifest = new Manifest(in);
        }
        manifest.getEntries().clear();
        try (OutputStream out = Files.newOutputStream(jar.getPath(JarFile.MANIFEST_NAME))) {
            manifest.write(out);
        }
    }
}
