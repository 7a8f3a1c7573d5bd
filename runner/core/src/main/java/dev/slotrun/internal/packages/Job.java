package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import dev.slotrun.Command;
import dev.slotrun.Engine;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.Report;
import dev.slotrun.spi.Grant;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.LauncherInfo;
import dev.slotrun.staging.FolderSink;
import dev.slotrun.staging.Sharing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One confined run of {@code install.py}. Its folder holds what it is given, and what it writes. */
final class Job {
    static final Duration TIMEOUT = Duration.ofMinutes(30);

    private final String user;
    private final LauncherInfo host;
    private final Confinement confinement;
    private final Path given;
    private final Path written;
    private final Command.Builder command = Command.source(Text.resource(Job.class, "install.py"));
    private final Map<String, Object> input = new HashMap<>();
    private final List<Grant> grants = new ArrayList<>();

    /** {@code task} names a function of {@code install.py}. */
    @TrustedPaths(OWN)
    Job(String task, Path work, String user, LauncherInfo host, Confinement confinement) throws IOException {
        this.user = user;
        this.host = host;
        this.confinement = confinement;
        Path folder = Files.createDirectory(work.resolve(task));
        Environment.setMode(folder, "rwx--x--x");
        given = Files.createDirectory(folder.resolve("given"));
        written = Files.createDirectory(folder.resolve("written"));
        with("task", task).with("given", given).with("written", written).with("target", target());
        grants.addAll(List.of(new Grant(given, Access.READ, false), new Grant(written, Access.WRITE, false)));
    }

    Job with(String name, Object value) {
        input.put(name, value instanceof Path path ? path.toString() : value);
        return this;
    }

    /** Names a path to the task, and grants it. */
    Job reading(String name, Path path) {
        grants.add(new Grant(path, Access.READ, false));
        return with(name, path);
    }

    /** Gives it uv, the network, the operator's settings and the requirements. */
    @TrustedPaths({OWN, CALLERS})
    Job withUv(Requirements wanted, IndexSettings index) throws IOException {
        if (index.forbidsBuilds() && wanted.insistsOnBuilding()) {
            throw UvFailure.unmet("--no-binary asks for a build, and this runner installs only wheels; remove it");
        }
        Path uv = Uv.find(System.getenv());
        if (host.slots() && !host.namespaces()) {
            // It often lies in a home that slots cannot enter.
            uv = Files.copy(uv, given.resolve("uv"));
        }
        List<String> arguments = new ArrayList<>(wanted.writeTo(given));
        arguments.addAll(index.flags());
        if (index.withholdsBuilds()) {
            arguments.add("--no-build");
        }
        Files.writeString(given.resolve("uv.toml"), index.configuration(wanted.ownFolders(), wanted.mainIndex()));
        index.variables(!wanted.ownFolders().isEmpty()).forEach(command::env);
        index.paths.forEach(command::allowRead);
        command.network(networkFor(wanted, index));
        return reading("uv", uv).with("arguments", arguments.stream().distinct().toList());
    }

    private Network networkFor(Requirements wanted, IndexSettings index) {
        if (wanted.namesOnlyProjects() && (user.equals(Confinement.INSTALLER) || index.forbidsBuilds())) {
            // Only the operator's indexes say where it goes, and no package's code runs.
            return Network.HOST;
        }
        Network own = confinement.network();
        boolean asStep = wanted.namesRemotePlace() || own.kind() == Network.Kind.HOST;
        // An index may keep its files on another host.
        return (asStep ? own : Network.PUBLIC.and(own.hosts())).and(index.hosts());
    }

    Report run() throws IOException {
        Environment.openToAll(given, _ -> {});
        Sharing sharing = host.slots() ? Sharing.withGroup(host.group()) : Sharing.PRIVATE;
        sharing.allow(given, Sharing.Use.PASS_THROUGH);
        sharing.allow(written, Sharing.Use.PASS_THROUGH);
        sharing.allow(written, Sharing.Use.WRITE_FOLDER);
        return confinement.run(
                user, command.engine(Engine.COLD).timeout(TIMEOUT).input(input), grants);
    }

    /** What the task made. */
    FolderSink.Source left() {
        return confinement.left(user, written, target());
    }

    private Path target() {
        return written.resolve("made");
    }
}
