package dev.slotrun.internal.packages;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Command;
import dev.slotrun.Exit;
import dev.slotrun.Outcome;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.Grant;
import dev.slotrun.internal.Grant.Access;
import dev.slotrun.internal.launcher.LauncherInfo;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.Sharing;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** One run of uv. Its work folder holds what it is given, what it writes, and the service's copy of that. */
public final class Installation {
    private static final Duration TIMEOUT = Duration.ofMinutes(30);
    private static final int MAX_REASON = 4000;
    private static final String WHEELS_ONLY = "only wheels are installed, because build code could read the index's "
            + "credentials; the operator can allow builds with SLOTRUN_TRUST_BUILDS=1";

    private final Requirements wanted;
    private final IndexSettings index;
    private final LauncherInfo host;
    private final Confinement confinement;

    /** Runs commands as the step's user. */
    public interface Confinement {
        /** {@code grants} are the runner's own folders, which no caller could grant. */
        Outcome run(Command.Builder command, List<Grant> grants);

        /** A folder that the command left inside a write grant. */
        FolderSink.Source left(Path grant, Path folder);
    }

    public Installation(Requirements wanted, IndexSettings index, LauncherInfo host, Confinement confinement) {
        this.wanted = wanted;
        this.index = index;
        this.host = host;
        this.confinement = confinement;
    }

    /** If the folder {@code released} exists, its packages are taken, and uv does not run. */
    public Environment run(Path work, Environment place, Path released, BooleanSupplier cancelled) throws IOException {
        Path given = Files.createDirectory(work.resolve("given"));
        Path written = Files.createDirectory(work.resolve("written"));
        Path target = written.resolve("environment");
        Map<String, Object> job = new HashMap<>(Map.of(
                "given", given.toString(),
                "written", written.toString(),
                "target", target.toString(),
                "python", place.python().toString()));
        Command.Builder command;
        try (InputStream installer = Environment.resource("install.py")) {
            command = Command.source(new String(installer.readAllBytes(), UTF_8));
        }
        Path source = released;
        if (Files.isDirectory(released)) {
            job.put("released", released.toString());
        } else {
            source = Uv.find(System.getenv());
            if (host.slots() && !host.namespaces()) {
                // It often lies in a home that slots cannot enter.
                source = Files.copy(source, given.resolve("uv"));
            }
            job.put("uv", source.toString());
            job.put("arguments", arguments(command, given));
        }
        command.timeout(TIMEOUT).input(job);
        Environment.openToAll(given);
        Sharing sharing = host.slots() ? Sharing.withGroup(host.group()) : Sharing.PRIVATE;
        sharing.allow(given, Sharing.Use.PASS_THROUGH);
        sharing.allow(written, Sharing.Use.PASS_THROUGH);
        sharing.allow(written, Sharing.Use.WRITE_FOLDER);
        requireSuccess(confinement.run(
                command,
                List.of(
                        new Grant(given, Access.READ, false),
                        new Grant(source, Access.READ, false),
                        new Grant(written, Access.WRITE, false))));
        Environment environment = new Environment(work.resolve("environment"));
        try {
            environment.fill(confinement.left(written, target), host, cancelled);
        } catch (IOException refused) {
            if (cancelled.getAsBoolean()) {
                throw refused;
            }
            throw failure("what the installer left was not kept: " + refused.getMessage());
        }
        return environment;
    }

    private List<String> arguments(Command.Builder command, Path given) throws IOException {
        if (index.forbidsBuilds() && wanted.insistsOnBuilding()) {
            throw failure("--no-binary asks for a build, and this runner installs only wheels; remove it");
        }
        List<String> arguments = new ArrayList<>(wanted.writeTo(given));
        arguments.addAll(index.flags);
        if (index.withholdsBuilds() && !arguments.contains("--no-build")) {
            arguments.add("--no-build");
        }
        index.variables.forEach(command::env);
        index.paths.forEach(command::allowRead);
        if (!index.netrc.isEmpty()) {
            command.env(
                    "NETRC", Files.write(given.resolve("netrc"), index.netrc).toString());
        }
        command.allowNetwork(true);
        return arguments;
    }

    private void requireSuccess(Outcome outcome) throws InterruptedIOException {
        String log = outcome.stderr().text().strip();
        String reason = log.substring(Math.max(0, log.length() - MAX_REASON));
        switch (outcome.exit()) {
            case Exit.Code(int code) -> {
                if (code != 0) {
                    boolean forWantOfBuild = index.withholdsBuilds() && reason.contains("--no-build");
                    throw failure("uv says:\n" + reason + (forWantOfBuild ? "\n" + WHEELS_ONLY : ""));
                }
            }
            case Exit.TimedOut _ -> throw failure("uv took over " + TIMEOUT.toMinutes() + " minutes:\n" + reason);
            case Exit.LimitExceeded limit ->
                throw failure("uv reached the runner's %s limit; raise it"
                        .formatted(limit.resource().name().toLowerCase(Locale.ROOT)));
            case Exit.Cancelled _ -> throw new InterruptedIOException("the installation was cancelled");
        }
    }

    private static RunnerException failure(String why) {
        return new RunnerException(Reason.PACKAGES, "cannot install the packages; " + why);
    }
}
