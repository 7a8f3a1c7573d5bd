package dev.slotrun.relay.internal.node;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import dev.slotrun.Cancellation;
import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.Exit;
import dev.slotrun.Json;
import dev.slotrun.Outcome;
import dev.slotrun.PackageLocker;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Attachment;
import dev.slotrun.base.Tab;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.Value;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Trial;
import dev.slotrun.relay.spi.Attempt;
import dev.slotrun.relay.spi.PackageLocks;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.spi.CommandFolders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** Turns a script, be it a node or a tool, into a command for the runner, and the outcome into a value. */
final class Scripts {
    /** The kernel's limit on one variable, less the name, the equals sign and the NUL. */
    private static final int LONGEST_INPUT_VARIABLE = 128 * 1024 - "VAR_INPUT=".length() - 1;

    private final Runner runner;
    private final Engine engine;
    private final ArtifactStore artifacts;

    Scripts(Runner runner, Engine engine, ArtifactStore artifacts) {
        this.runner = runner;
        this.engine = engine;
        this.artifacts = artifacts;
    }

    @TrustedPaths(LOOKS)
    Command.Builder command(Attempt attempt, Node.Script script, Path outputDir, Secrets secrets) throws IOException {
        Relay relay = attempt.run().relay();
        RunFolder folder = attempt.run().folder();
        Value input = folder.input();
        Path code = relay.codeRoot().resolve(script.id());
        EarlierValues earlier = new EarlierValues(attempt);
        String[] arguments =
                script.dependencies().stream().map(earlier::dependency).toArray(String[]::new);
        Command.Builder command = script(relay, script, attempt.run().user(), arguments)
                .engine(engine)
                .joinStreams()
                .timeout(script.policy().timeout())
                .limits(script.limits())
                .allowRead(relay.packages())
                .allowRead(folder.inputFile())
                // Nodes run one at a time, so this holds the earlier ones, and a loop's other items: one mount, however
                // many.
                .allowRead(folder.execution())
                .outputDir(outputDir)
                .env("STEP_EXECUTION_DIR", folder.execution().toString())
                .env("RUN_FOLDER", folder.root().toString())
                .env("WORKFLOW_TRIGGER_INPUT_FILE", folder.inputFile().toString())
                .env("WORKFLOW_CODE_ROOT", relay.codeRoot().toString())
                .env("WORKFLOW_CODE_DEPS", relay.packages().toString())
                .env("PYTHONPATH", importPath(relay, code));

        relay.variables().forEach((name, value) -> command.env("VAR_" + name, value));
        // The helper reads a longer one from the run's own file.
        if (input.size() <= LONGEST_INPUT_VARIABLE) {
            Json loaded = input.load();
            command.input(loaded).env("VAR_INPUT", loaded.toString());
        }
        RunFolder former = attempt.run().formerFolder();
        if (former != null) {
            // This only keeps the link in sight. Whichever run it leads to by now, no grant follows it there.
            command.allowRead(former.execution()).allowRead(former.inputFile());
        }
        Trial.Only only = relay.plan().trial().only();
        if (only != null) {
            only.folders().stream()
                    .map(RunFolder::new)
                    .forEach(run -> command.allowRead(run.execution()).allowRead(run.inputFile()));
        }
        for (String name : relay.manifest().secrets()) {
            String value = secrets.valueOf(name);
            if (value == null) {
                throw new AttemptFailed(PERMANENT, Credentials.missing(name));
            }
            command.env(Secrets.PREFIX + name, value);
        }
        for (Node node : relay.plan().nodes()) {
            Path result = attempt.finished().contains(node.id()) ? folder.resultFile(StepId.of(node.id())) : null;
            if (result != null && Files.exists(result)) {
                command.earlierOutput(node.id(), result);
            }
        }
        if (attempt.step().isItem()) {
            Value item = new LoopList(attempt).item();
            Tab.add(3 * item.size());
            CommandFolders.giveItem(command, item.load());
        }
        if (attempt.stateFolder() != null) {
            CommandFolders.keepState(command, attempt.stateFolder());
        }
        return command;
    }

    /** For a loop, so that its items all load the same versions, and none of them has to pin one. */
    void pinArtifacts(Attempt attempt, Node node, AttemptLog log) throws IOException {
        try {
            var versions = new RunArtifacts(artifacts, attempt, log);
            for (Node.Script script : node.scripts()) {
                var _ = versions.pin(script);
            }
        } catch (ArtifactException refusal) {
            throw RunArtifacts.failure(refusal);
        }
    }

    /** The lock of each script, be it a node or a tool, in the form of {@link PackageLocks#condense}. */
    Map<String, String> lockPackages(Relay relay, String user) {
        PackageLocker locker = runner.newPackageLocker(new Cancellation());
        Map<String, String> locks = new HashMap<>();
        for (Node.Script script : relay.plan().scripts()) {
            locks.put(
                    script.id(),
                    locker.lock(script(relay, script, user).engine(engine).build())
                            .orElse(""));
        }
        return PackageLocks.condense(locks);
    }

    /** As much of a command as says which packages it needs. */
    @TrustedPaths({CALLERS, OWN})
    private static Command.Builder script(Relay relay, Node.Script script, String user, String... arguments) {
        Command.Builder command = Command.script(
                        relay.codeRoot().resolve(script.id()).resolve("main.py"), arguments)
                .user(user)
                .network(script.network())
                .allowRead(relay.codeRoot());
        Path requirements = relay.folder().resolve("requirements.txt");
        return Files.exists(requirements) ? command.requirements(requirements) : command;
    }

    private void lock(Attempt.Run run, Node.Script script, Command.Builder command, Cancellation cancellation)
            throws IOException {
        try {
            String lock = run.locks()
                    .of(
                            script.id(),
                            () -> runner.newPackageLocker(cancellation)
                                    .lockAsInstalled(script(run.relay(), script, run.user())
                                            .build())
                                    .orElse(""));
            if (!lock.isEmpty()) {
                command.lock(lock);
            }
        } catch (RunnerException refused) {
            throw new AttemptFailed(kindOf(refused.reason()), String.valueOf(refused.getMessage()));
        }
    }

    /** PYTHONPATH cannot hold a folder with a colon in its name, but it can hold the way there from the script. */
    private static String importPath(Relay relay, Path workingFolder) {
        return relay.folder().toString().contains(":")
                ? workingFolder.relativize(relay.codeRoot()) + ":" + workingFolder.relativize(relay.packages())
                : relay.codeRoot() + ":" + relay.packages();
    }

    /** The value of a command that succeeded. Whatever a failed one wrote stays on disk and goes no further. */
    Optional<Json> run(
            Attempt attempt, Node.Script script, Command.Builder command, AttemptLog log, Cancellation cancellation)
            throws IOException {
        lock(attempt.run(), script, command, cancellation);
        Path codeRoot = attempt.run().relay().codeRoot();
        RunArtifacts versions = new RunArtifacts(artifacts, attempt, log);
        if (!versions.areNeededBy(script)) {
            return run(command.build(), codeRoot, log, cancellation);
        }
        try {
            Attachment attachment = versions.attach(script, command, cancellation);
            Optional<Json> value = run(command.build(), codeRoot, log, cancellation);
            Room.await(attempt.run().folder().root(), cancellation, () -> versions.recordCollected(attachment));
            return value;
        } catch (ArtifactException refusal) {
            throw RunArtifacts.failure(refusal);
        }
    }

    private Optional<Json> run(Command command, Path codeRoot, AttemptLog log, Cancellation cancellation) {
        Outcome outcome;
        try (AttemptLog.Streams streams = log.streams()) {
            outcome = runner.run(command, streams, cancellation);
        } catch (RunnerException refused) {
            for (Throwable cause = refused.getCause(); cause != null; cause = cause.getCause()) {
                if (cause instanceof ArtifactException damaged) {
                    throw RunArtifacts.failure(damaged);
                }
            }
            throw new AttemptFailed(kindOf(refused.reason()), String.valueOf(refused.getMessage()));
        }
        if (outcome.succeeded()) {
            return outcome.output();
        }
        // It was stopped while it waited for room.
        throw outcome.exit().equals(new Exit.Code(0)) && cancellation.isCancelled()
                ? AttemptFailed.interrupted()
                : new ScriptFailure(outcome, log.secrets(), codeRoot).explain();
    }

    private static Failure.Kind kindOf(RunnerException.Reason reason) {
        return switch (reason) {
            case LOST, START_FAILED -> Failure.Kind.LOST;
            case QUEUE_FULL, OUTAGE -> Failure.Kind.BUSY;
            case CLOSED -> Failure.Kind.INTERRUPTED;
            default -> PERMANENT;
        };
    }
}
