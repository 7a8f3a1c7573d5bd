package dev.slotrun.app.relay;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.guidance.Guidance;
import dev.slotrun.relay.BuilderGuidance;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code slotrun guidance}. */
@Command(description = "Prints the prompts from which a model or a person builds a Relay.")
public final class GuidanceCommand implements Runnable {
    @Parameters(index = "0", paramLabel = "builder|code-flow", description = "For the whole Relay, or for its scripts.")
    private String name;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "DIR",
            description = "A Relay for builder to describe. code-flow is the same for all.")
    private @Nullable Path folder;

    @Mixin
    CommonOptions common;

    @Override
    @TrustedPaths(CALLERS)
    public void run() {
        String text = Guidance.named(name).orElseThrow(() -> new IllegalArgumentException(GuidanceRoute.UNKNOWN));
        if (folder != null && name.equals("builder")) {
            text = BuilderGuidance.of(folder);
        } else if (folder != null && !Files.isDirectory(folder)) {
            throw new IllegalArgumentException(folder + " is not a folder; name a Relay's, or leave it out");
        }
        System.out.writeBytes(text.getBytes(UTF_8));
        System.out.flush();
    }
}
