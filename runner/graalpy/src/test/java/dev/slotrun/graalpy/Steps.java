package dev.slotrun.graalpy;

import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Runner;
import java.nio.file.Path;
import java.time.Duration;

/** One runner for all tests, because loading GraalPy takes seconds. It is given no CPython. */
final class Steps {
    static final Path STATE = Path.of("target", "state-of-tests").toAbsolutePath();
    static final Runner RUNNER =
            Runner.builder().stateDir(STATE).python(Path.of("/no/such/python")).build();

    private static final String PRELUDE = """
            import os, sys
            from agentworks_output import *
            def error_of(action, *arguments):
                try:
                    action(*arguments)
                except Exception as error:
                    return type(error).__name__
            """;

    private Steps() {}

    static Command.Builder step(String python) {
        return Command.source(PRELUDE + python).engine(Engine.GRAALPY).timeout(Duration.ofMinutes(2));
    }

    static String outputOf(Command.Builder step) {
        return RUNNER.run(step.build()).requireOutput().toString();
    }
}
