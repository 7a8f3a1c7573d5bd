package dev.slotrun.app.cli;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Exit;
import dev.slotrun.Limits;
import dev.slotrun.Outcome;
import dev.slotrun.Runner;
import dev.slotrun.app.artifact.StepArtifactOptions;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.CommandStdin;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code slotrun run}. */
@CommandLine.Command(
        description = "Runs a Python script confined, and prints its value.",
        footer = "%nThe value goes to stdout and the script's logs to stderr. Exits with the script's code, 124 on a "
                + "timeout, 125 if the runner failed or the result is invalid, and 2 for a wrong call.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 100)
public final class RunCommand implements Callable<Integer> {
    @Parameters(
            index = "0",
            paramLabel = "SCRIPT",
            description = "The script, or - for stdin. A file can read its own folder, but for dot entries.")
    private Path script;

    @Parameters(index = "1..*", paramLabel = "ARG", description = "Its arguments, after --.")
    private List<String> arguments = new ArrayList<>();

    @Option(names = "--input", paramLabel = "JSON|@FILE", description = "What get_input() returns. @- is stdin.")
    private @Nullable String input;

    @Option(names = "--env", paramLabel = "K=V", description = "Set a variable. None of yours is passed on.")
    private List<String> variables = new ArrayList<>();

    @Option(names = "--allow-read", paramLabel = "PATH", description = "Let it read a file or a folder.")
    private List<Path> readPaths = new ArrayList<>();

    @Option(names = "--allow-write", paramLabel = "PATH", description = "Let it write a file or a folder.")
    private List<Path> writePaths = new ArrayList<>();

    @Option(names = "--allow-net", description = "Let it use this host's own network, loopback included.")
    private boolean network;

    @Option(
            names = "--allow-host",
            paramLabel = "HOST",
            description = "Let it reach only these, such as api.example.com or 127.0.0.1:5432. * is every public host.")
    private List<String> hosts = new ArrayList<>();

    @Option(names = "--timeout", paramLabel = "SECONDS", description = "Default: 3600.")
    private String timeout = "3600";

    @Option(
            names = "--memory",
            paramLabel = "SIZE",
            description = "Such as 512M. Default: 2G, where it can be enforced.")
    private @Nullable String memory;

    @Option(names = "--python", paramLabel = "PATH", description = "Default: python3 on PATH.")
    private @Nullable Path python;

    @Option(names = "--engine", paramLabel = "auto|cold|graalpy", description = "Default: auto.")
    private Engine engine = Engine.AUTO;

    @Option(names = "--user", paramLabel = "ID", description = "Whose slot it runs in. Default: default.")
    private String user = "default";

    @Option(names = "--output-dir", paramLabel = "DIR", description = "Keep result.json and its other files here.")
    private @Nullable Path outputDir;

    @Mixin
    private StepArtifactOptions artifacts;

    @Mixin
    private CommonOptions common;

    @Override
    public Integer call() throws IOException {
        Command.Builder command = command();
        Optional<Attachment> attached = artifacts.attach(common.stateDir(), user, command);
        Outcome outcome;
        try (Runner runner = common.runner()
                .python(Values.python(python, engine))
                .limits(limits())
                .build()) {
            Runtime.getRuntime().addShutdownHook(new Thread(runner::close));
            outcome = runner.run(
                    command.build(), (_, chunk) -> System.err.write(chunk, 0, chunk.length), new Cancellation());
        }
        if (outcome.output().isPresent()) {
            outcome.output().get().writeTo(System.out);
            Terminal.endLine("cannot write the result to stdout; it is closed or full");
        }
        attached.flatMap(Attachment::collected).ifPresent(ref -> System.err.println("slotrun: collected " + ref));
        outcome.outputError().ifPresent(RunCommand::complain);
        return exitCode(outcome);
    }

    @TrustedPaths(CALLERS)
    private Command.Builder command() {
        if ((network || !hosts.isEmpty()) && engine == Engine.GRAALPY) {
            throw new IllegalArgumentException("--engine graalpy has no sockets; leave out %s, or use auto"
                    .formatted(network ? "--allow-net" : "--allow-host"));
        }
        if (network && !hosts.isEmpty()) {
            throw new IllegalArgumentException("--allow-net opens every host, and --allow-host only some; pass one");
        }
        Command.Builder command = program()
                .workingDirectory(Path.of(""))
                .timeout(Values.seconds("--timeout", timeout))
                .limits(limits())
                .engine(engine)
                .user(user);
        if (network || !hosts.isEmpty()) {
            command.network(network ? Network.HOST : Values.hosts(hosts));
        }
        Stdin.ifAny().ifPresent(stdin -> CommandStdin.give(command, stdin));
        if (input != null) {
            command.input(Values.input(input));
        }
        for (String variable : variables) {
            int equals = variable.indexOf('=');
            if (equals < 1) {
                throw new IllegalArgumentException("--env " + variable + " is not like NAME=value");
            }
            if (variable.startsWith("STEP_OUTPUT_DIR=")) {
                throw new IllegalArgumentException("the runner sets STEP_OUTPUT_DIR; use --output-dir");
            }
            command.env(variable.substring(0, equals), variable.substring(equals + 1));
        }
        for (Path path : readPaths) {
            if (!Files.exists(path)) {
                throw new IllegalArgumentException("--allow-read " + path + " does not exist; check the path");
            }
            command.allowRead(path);
        }
        writePaths.forEach(command::allowWrite);
        if (outputDir != null) {
            command.outputDir(outputDir);
        }
        return command;
    }

    private Command.Builder program() {
        if (!script.toString().equals("-")) {
            return Command.script(script, arguments.toArray(String[]::new));
        }
        if ("@-".equals(input)) {
            throw new IllegalArgumentException("stdin cannot hold both the script and --input; put one in a file");
        }
        return Command.source(Values.scriptOnStdin(), arguments);
    }

    private Limits limits() {
        return memory == null ? Limits.UNSET : Limits.UNSET.withMemoryMb(Values.mebibytes("--memory", memory));
    }

    private int exitCode(Outcome outcome) {
        return switch (outcome.exit()) {
            case Exit.Code exit -> {
                exit.signal().ifPresent(signal -> complain("the script was ended by " + signal));
                yield exit.value() == 0 && outcome.outputError().isPresent() ? ExitCodes.RUNNER_FAILED : exit.value();
            }
            case Exit.TimedOut _ -> {
                complain("the script timed out after " + timeout + " seconds"
                        + (outcome.advice().isPresent() ? "" : "; raise --timeout"));
                yield ExitCodes.TIMED_OUT;
            }
            case Exit.LimitExceeded(Exit.Resource resource, int code) -> {
                complain(
                        switch (resource) {
                            case MEMORY -> "the script went over its memory limit; raise --memory";
                            case PROCESSES -> "the script reached its limit of processes and threads; start fewer";
                            case TMP -> "the script filled its temp space; write large files under --allow-write";
                            case WRITE -> "the script wrote more than a command may; write less";
                        });
                yield code;
            }
            case Exit.Cancelled _ -> ExitCodes.CANCELLED;
        };
    }

    private static void complain(String message) {
        System.err.println("slotrun: " + message);
    }
}
