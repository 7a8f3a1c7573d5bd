package dev.slotrun;

import dev.slotrun.egress.HostRule;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.Facade;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.command.CommandSpec.LogCopy;
import dev.slotrun.internal.command.CommandSpec.Output;
import dev.slotrun.internal.command.CommandSpec.Program;
import dev.slotrun.internal.command.Extras;
import dev.slotrun.staging.WorkTree;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What to run and what it may touch. Immutable, so one command can be run many times and from many threads.
 *
 * <p>Unless the builder says otherwise, a command reads only the system folders and its Python, writes only a private
 * home, temp and output folder, has no network, and is ended after an hour.
 */
public final class Command extends Facade<CommandSpec> {
    private Command(CommandSpec spec) {
        super(spec);
    }

    /** Runs a Python file. Its folder is readable, and is the working folder unless another is set. */
    public static Builder script(Path file, String... arguments) {
        return new Builder(new Program.Script(file.toAbsolutePath(), List.of(arguments)));
    }

    /** Runs Python source text as {@code main.py}. On {@link Engine#GRAALPY}, with no paths granted, it needs no disk. */
    public static Builder source(String python) {
        return source(python, List.of());
    }

    /** As {@link #source(String)}, with arguments. */
    public static Builder source(String python, List<String> arguments) {
        return new Builder(new Program.Source(python, List.copyOf(arguments)));
    }

    /** Runs a command line as {@code /bin/sh -c} does. */
    public static Builder shell(String commandLine) {
        return new Builder(new Program.Shell(commandLine));
    }

    /** Collects a command's settings. Not thread-safe. Relative paths start at the JVM's working folder. */
    public static final class Builder extends Facade<Extras> {
        private final Program program;
        private String user = "default";
        private @Nullable Path workingDirectory;
        private final Map<String, String> environment = new LinkedHashMap<>();
        private @Nullable Json input;
        private final Map<String, Path> earlierOutputs = new LinkedHashMap<>();
        private Output output = new Output.Private();
        private @Nullable WorkTree work;
        private final List<String> packages = new ArrayList<>();
        private @Nullable Path requirements;
        private @Nullable String lock;
        private final List<Path> readPaths = new ArrayList<>();
        private final List<Path> writePaths = new ArrayList<>();
        private final List<Path> blockedPaths = new ArrayList<>();
        private final List<Path> blockedWritePaths = new ArrayList<>();
        private boolean guarded = true;
        private boolean joinsStreams;
        private @Nullable LogCopy logCopy;
        private boolean snapshotsDatabase;
        private @Nullable Network network;
        private Duration timeout = Duration.ofHours(1);
        private Limits limits = Limits.UNSET;
        private Engine engine = Engine.AUTO;

        private Builder(Program program) {
            super(new Extras());
            this.program = program;
        }

        /** Whose slot and queue the command uses: 1 to 128 of {@code a-z A-Z 0-9 _ -}. */
        public Builder user(String id) {
            user = id;
            return this;
        }

        /** Being the working folder grants nothing. */
        public Builder workingDirectory(Path folder) {
            workingDirectory = folder.toAbsolutePath();
            return this;
        }

        /**
         * Starts it in this folder, which is on its import path, and where {@code plt.show()} leaves a PNG. The command can
         * then be run only once.
         */
        public Builder workIn(WorkFolder folder) {
            work = Facades.inner(folder);
            return this;
        }

        /** Installs this too, such as {@code pandas>=2}. */
        public Builder require(String requirement) {
            packages.add(requirement);
            return this;
        }

        /** Sets a variable. Nothing of the JVM's own environment is passed on. */
        public Builder env(String name, String value) {
            environment.put(name, value);
            return this;
        }

        /** What {@code get_input()} returns: a {@link Json}, or anything that {@link Json#of} converts. */
        public Builder input(@Nullable Object value) {
            input = value instanceof Json json ? json : Json.of(value);
            return this;
        }

        /** The file that {@code get_output(stepId)} reads. Grant it, or its folder, with {@link #allowRead}. */
        public Builder earlierOutput(String stepId, Path resultFile) {
            earlierOutputs.put(stepId, resultFile.toAbsolutePath());
            return this;
        }

        /** Keeps {@code result.json}, and whatever else the step writes, in this folder, which is made if missing. */
        public Builder outputDir(Path folder) {
            output = new Output.Folder(folder.toAbsolutePath());
            return this;
        }

        /** Leaves {@code STEP_OUTPUT_DIR} to {@link #env}. A value is collected only if a write path covers it. */
        public Builder outputDirFromEnv() {
            output = new Output.FromEnvironment();
            return this;
        }

        /**
         * Installs the packages of a file in pip's format, along with those of the script's PEP 723 header. It may name
         * files in its own folder, which the command itself is not granted.
         */
        public Builder requirements(Path file) {
            requirements = file.toAbsolutePath();
            return this;
        }

        /**
         * Holds the packages to the versions and hashes that a {@link PackageLocker} found. The requirements file and
         * the header are still read, for the indexes and the files that they name.
         */
        public Builder lock(String text) {
            lock = text;
            return this;
        }

        /** Grants a file or a folder read-only, also where it lies inside a write path. A missing one is skipped. */
        public Builder allowRead(Path path) {
            readPaths.add(path.toAbsolutePath());
            return this;
        }

        /** Grants a file or a folder for reading and writing. A missing one is made, as a folder. */
        public Builder allowWrite(Path path) {
            writePaths.add(path.toAbsolutePath());
            return this;
        }

        /** Denies reading and writing, whatever is granted. */
        public Builder block(Path path) {
            blockedPaths.add(path.toAbsolutePath());
            return this;
        }

        /** Denies writing, whatever is granted. */
        public Builder blockWrite(Path path) {
            blockedWritePaths.add(path.toAbsolutePath());
            return this;
        }

        /** Such as {@link Network#PUBLIC}. {@link Engine#GRAALPY} has none to give. */
        public Builder network(Network value) {
            network = value;
            return this;
        }

        /** Adds one host to what it reaches, such as {@code api.example.com} or {@code 127.0.0.1:5432}. */
        public Builder allowHost(String host) {
            return network(Objects.requireNonNullElse(network, Network.NONE).and(List.of(HostRule.parse(host))));
        }

        /** Gives the command the host's own network, its loopback included, or none. */
        public Builder allowNetwork(boolean allowed) {
            return network(allowed ? Network.HOST : Network.NONE);
        }

        /** Gives the command every file that this process can reach. A runner with slots refuses that. */
        public Builder unguarded() {
            guarded = false;
            return this;
        }

        /** Sends the command's stderr to its stdout, as {@code 2>&1} does, so that the two keep their order. */
        public Builder joinStreams() {
            joinsStreams = true;
            return this;
        }

        /** Also writes both streams, whole, to a new file of this name. It has to lie in a write path. */
        public Builder logFile(Path file) {
            logCopy = new LogCopy(file.toAbsolutePath(), false, -1);
            return this;
        }

        /** As {@link #logFile}, under a name of its own in this folder, and only if there are over {@code bytes}. */
        public Builder logFolder(Path folder, long bytes) {
            logCopy = new LogCopy(folder.toAbsolutePath(), true, bytes);
            return this;
        }

        /**
         * Replaces the variable {@code DB_PATH}, which names an SQLite database, by that of a consistent read-only copy.
         * The copy lies in the output folder's {@code .runtime} while the command runs.
         */
        public Builder snapshotDatabase() {
            snapshotsDatabase = true;
            return this;
        }

        /** Time spent in the queue does not count. */
        public Builder timeout(Duration limit) {
            if (!limit.isPositive()) {
                throw new IllegalArgumentException("the timeout is " + limit + "; use a positive one");
            }
            timeout = limit;
            return this;
        }

        /** The runner caps them, and refuses one that the host or the engine cannot enforce. */
        public Builder limits(Limits value) {
            limits = value;
            return this;
        }

        /** The default is {@link Engine#AUTO}. */
        public Builder engine(Engine value) {
            engine = value;
            return this;
        }

        /** The builder can be changed and used again afterwards. */
        public Command build() {
            return new Command(new CommandSpec(
                    program,
                    user,
                    workingDirectory,
                    work,
                    copyOf(environment),
                    input,
                    inner.item,
                    inner.stdin,
                    copyOf(earlierOutputs),
                    output,
                    inner.lastingFolder,
                    copyOf(inner.loads),
                    inner.collect,
                    requirements,
                    List.copyOf(packages),
                    lock,
                    List.copyOf(inner.ownGrants),
                    List.copyOf(readPaths),
                    List.copyOf(writePaths),
                    List.copyOf(blockedPaths),
                    List.copyOf(blockedWritePaths),
                    guarded,
                    joinsStreams,
                    logCopy,
                    snapshotsDatabase,
                    network,
                    timeout,
                    limits,
                    engine));
        }

        private static <V> Map<String, V> copyOf(Map<String, V> ordered) {
            return Collections.unmodifiableMap(new LinkedHashMap<>(ordered));
        }
    }
}
