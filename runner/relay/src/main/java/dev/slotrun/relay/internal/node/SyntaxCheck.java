package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Problem;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Compiles a Relay's Python with the interpreter that will run it. Confined, since a compiler can be crashed. */
final class SyntaxCheck {
    private final Runner runner;
    private final Engine engine;

    SyntaxCheck(Runner runner, Engine engine) {
        this.runner = runner;
        this.engine = engine;
    }

    @TrustedPaths({CALLERS, OWN})
    List<Problem> problems(Path codeRoot, String user) {
        if (!Files.isDirectory(codeRoot)) {
            return List.of();
        }
        Outcome outcome;
        try {
            Path root = codeRoot.toRealPath();
            outcome = runner.run(Command.source(Text.resource(SyntaxCheck.class, "check_syntax.py"))
                    .user(user)
                    .engine(engine)
                    .allowRead(root)
                    .env("WORKFLOW_CODE_ROOT", root.toString())
                    .timeout(Duration.ofMinutes(2))
                    .build());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        if (!outcome.succeeded()) {
            String reason = "Python failed while compiling it (%s) %s"
                    .formatted(outcome.exit(), outcome.stderr().text());
            return List.of(new Problem("code", 0, 0, "", reason.strip(), "look for a huge or very deeply nested file"));
        }
        // Plain lines, as data binding would add a third of a second to the start of every run.
        return outcome.stdout().text().lines().map(SyntaxCheck::problem).toList();
    }

    private static Problem problem(String line) {
        String[] fields = line.split("\t", 5);
        return new Problem(
                "code/" + fields[0],
                Integer.parseInt(fields[1]),
                Integer.parseInt(fields[2]),
                "",
                fields[3],
                fields[4]);
    }
}
