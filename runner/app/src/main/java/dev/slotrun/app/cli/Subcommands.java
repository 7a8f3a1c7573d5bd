package dev.slotrun.app.cli;

import picocli.CommandLine.Option;

/** A command that only holds others. */
public abstract class Subcommands {
    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;
}
