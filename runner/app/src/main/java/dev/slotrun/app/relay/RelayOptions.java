package dev.slotrun.app.relay;

import dev.slotrun.Engine;
import dev.slotrun.app.cli.CommonOptions;
import dev.slotrun.app.cli.EgressOptions;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The options of every command that compiles or runs a Relay's Python. */
final class RelayOptions {
    @Parameters(paramLabel = "DIR", description = "The Relay's folder.")
    Path folder;

    @Option(names = "--python", paramLabel = "PATH", description = "Default: python3 on PATH.")
    @Nullable
    Path python;

    @Option(names = "--engine", paramLabel = "auto|cold|graalpy", description = "Default: auto.")
    Engine engine = Engine.AUTO;

    @Mixin
    EgressOptions network;

    @Mixin
    CommonOptions common;
}
