package dev.slotrun.staging;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.Sharing.Use;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The helper's source. Slots cannot change the service's files, so they all get links to one copy in the run area. */
@TrustedPaths(OWN)
final class HelperFile {
    static final byte[] SOURCE =
            Text.resource(Scratch.class, Scratch.HELPER_FILE).getBytes(UTF_8);

    private final Path original;
    private volatile boolean hasOriginal;

    HelperFile(Path area) {
        original = area.resolve("helper.py");
    }

    void stageAt(Path file, Sharing sharing) throws IOException {
        boolean forSlot = !sharing.equals(Sharing.PRIVATE);
        if (forSlot && hasOriginal && link(file, original)) {
            return;
        }
        sharing.allow(Files.write(file, SOURCE, CREATE_NEW), Use.READ_FILE);
        if (forSlot && link(original, file)) {
            hasOriginal = true;
        }
    }

    private static boolean link(Path name, Path existing) {
        try {
            Files.createLink(name, existing);
            return true;
        } catch (IOException | UnsupportedOperationException refused) {
            return false;
        }
    }
}
