package dev.slotrun.e2b.internal.templates;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.fleet.Shell;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Deque;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What each type of step does. */
record Steps(Workbench bench, BuildLog log, BuildFiles files, String owner) {
    private static final String ARCHIVE = "/.slotrun-copy/archive";
    private static final int MAX_VALUE_CHARS = 128 << 10;

    Layer apply(Step step, Layer below) throws IOException {
        Setup setup = below.setup();
        return switch (step.type()) {
            case RUN -> bench.change(below, sandbox -> run(sandbox, setup, step));
            case COPY -> bench.change(below, sandbox -> copy(sandbox, setup, step));
            case ENV -> new Layer(below.image(), setup.withVariables(variables(step, below)));
            case WORKDIR ->
                bench.change(below, sandbox -> {
                    String folder = normalized(resolve(setup.workdir(), step.arg(0)));
                    bench.script(sandbox, "workdir", folder, setup.user());
                    return setup.withWorkdir(folder);
                });
            case USER ->
                bench.change(below, sandbox -> {
                    bench.script(sandbox, "user", step.arg(0));
                    return setup.withUser(step.arg(0));
                });
        };
    }

    private Setup run(Sandbox sandbox, Setup setup, Step step) {
        Shell shell = new Shell(sandbox, step.arg(1).isEmpty() ? setup : setup.withUser(step.arg(1)));
        Optional<String> failure;
        try (Shell.Running command = shell.login(step.arg(0), 0)) {
            failure = command.await(log::output);
        } catch (HttpError error) {
            if (!error.code().equals("unauthenticated")) {
                throw error;
            }
            // In E2B's words, which programs look for.
            failure = Optional.of("command failed: unauthenticated: " + error.getMessage());
        }
        if (failure.isPresent()) {
            throw Refusals.invalid("failed to run command '%.2000s': %s".formatted(step.arg(0), failure.get()));
        }
        return setup;
    }

    private Setup copy(Sandbox sandbox, Setup setup, Step step) throws IOException {
        try (InputStream archive = files.open(owner, step.filesHash())) {
            Workbench.write(sandbox, ARCHIVE, archive);
        }
        // The client has matched the glob, and sent only what fits.
        String source = normalized(Stream.of(step.arg(0).split("/", -1))
                .takeWhile(part -> !part.matches("(?s).*[*?\\[{].*"))
                .collect(Collectors.joining("/")));
        String filesOwner = step.arg(2).isEmpty() ? setup.user() : step.arg(2);
        bench.script(
                sandbox, "copy", ARCHIVE, source, step.arg(1), setup.workdir(), setup.user(), filesOwner, step.arg(3));
        return setup;
    }

    private Map<String, String> variables(Step step, Layer below) throws IOException {
        Map<String, String> variables = new TreeMap<>();
        for (int at = 0; at < step.args().size(); at += 2) {
            variables.put(step.arg(at), step.arg(at + 1));
        }
        if (variables.values().stream().noneMatch(value -> value.contains("$"))) {
            return variables;
        }
        return bench.use(below.image(), sandbox -> {
            variables.replaceAll((name, value) -> {
                Setup.requireSmall(variables);
                return value.contains("$") ? expand(sandbox, name, value) : value;
            });
            return variables;
        });
    }

    /** As E2B does: in root's login shell, without the earlier variables, and with no command substituted. */
    private String expand(Sandbox sandbox, String name, String value) {
        String quoted = value.replaceAll("\\\\(?!\\$)|[\"`]|(?<!\\\\)\\$\\(", "\\\\$0");
        // In base64 and after a mark, since a value may have lines and a profile may print.
        String command = "printf %s \"" + quoted
                + "\" | base64 | while read -r line; do echo \"=$line\"; done; exit $PIPESTATUS";
        StringBuilder encoded = new StringBuilder();
        try (Shell.Running shell = Workbench.asRoot(sandbox).login(command, 0)) {
            Optional<String> failure = shell.await((stream, line) -> {
                if (stream.equals("stdout")
                        && line.matches("=[A-Za-z0-9+/=]+")
                        && encoded.length() <= MAX_VALUE_CHARS) {
                    encoded.append(line, 1, line.length());
                } else {
                    log.output(stream, line);
                }
            });
            if (failure.isPresent() || encoded.length() > MAX_VALUE_CHARS) {
                throw Refusals.invalid("the value of %s cannot be expanded (%s); write \\$ for a plain $"
                        .formatted(name, failure.orElse("it is too long")));
            }
        }
        return new String(Base64.getDecoder().decode(encoded.toString()), UTF_8);
    }

    private static String resolve(String folder, String path) {
        return path.startsWith("/") ? path : folder + "/" + path;
    }

    /** Absolute, and with no dots. It is a path of the sandbox's, so the host's own rules for names do not apply. */
    private static String normalized(String path) {
        Deque<String> names = new ArrayDeque<>();
        for (String name : path.split("/", -1)) {
            if (name.equals("..")) {
                names.pollLast();
            } else if (!name.isEmpty() && !name.equals(".")) {
                names.add(name);
            }
        }
        return "/" + String.join("/", names);
    }
}
