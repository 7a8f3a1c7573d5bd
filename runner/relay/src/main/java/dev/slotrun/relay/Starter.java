package dev.slotrun.relay;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.internal.text.ValueText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/** Writes a small Relay that runs at once, with no model. */
public final class Starter {
    private static final List<String> FILES = List.of(
            "workflow.json",
            "planning/plan.json",
            "variables/variables.json",
            "code/total/main.py",
            "code/discount/main.py",
            "code/invoice/main.py");

    private Starter() {}

    /** Names the Relay after its folder. Writes nothing if that would replace a file. */
    @TrustedPaths(CALLERS)
    public static void write(Path folder) {
        for (String name : FILES) {
            if (Files.exists(folder.resolve(name), NOFOLLOW_LINKS)) {
                throw new RelayException(
                        RelayException.Reason.INVALID,
                        "%s exists already; choose a new folder".formatted(folder.resolve(name)));
            }
        }
        String label = Objects.toString(folder.toAbsolutePath().normalize().getFileName(), "relay");
        try {
            for (String name : FILES) {
                String text = Text.resource(Starter.class, "starter/" + name)
                        .replace("@ID@", id(label))
                        .replace("\"@LABEL@\"", ValueText.quoted(label));
                Files.createDirectories(folder.resolve(name).getParent());
                Files.writeString(folder.resolve(name), text, CREATE_NEW);
            }
            if (!Files.exists(folder.resolve(".gitignore"), NOFOLLOW_LINKS)) {
                Files.writeString(folder.resolve(".gitignore"), "/runs/\n/.sandbox-cache/\n", CREATE_NEW);
            }
        } catch (IOException error) {
            throw new RelayException(
                    RelayException.Reason.STORAGE,
                    "cannot write %s (%s); choose a folder that you can write to".formatted(folder, error),
                    error);
        }
    }

    private static String id(String label) {
        String id = Normalizer.normalize(label, Normalizer.Form.NFD)
                .replaceAll("\\p{M}", "")
                .toLowerCase(Locale.ROOT)
                .replaceAll("[^a-z0-9]+", "-")
                .replaceAll("^-|-$", "");
        return id.isEmpty() ? "relay" : id;
    }
}
