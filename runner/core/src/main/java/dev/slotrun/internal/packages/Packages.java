package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.spi.LauncherInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Decides which environment one user's requirements get, and has it made if need be. */
@TrustedPaths(OWN)
public final class Packages {
    static final String EVERYONE = "";
    /** Spares a step the operator's settings and the keys. Those are the process's own, and so is this. */
    private static final Memo<Environment> KNOWN = new Memo<>(4096);

    private final String user;
    private final PackageCache cache;
    private final Confinement confinement;
    private final IndexSettings index;
    private final Installation installation;

    private Packages(String user, List<Path> places, LauncherInfo host, Confinement confinement) {
        this.user = user;
        this.confinement = confinement;
        cache = PackageCache.open(places, host, confinement);
        index = new IndexSettings(HostConfig.layers(System.getenv(), host.python()));
        installation = new Installation(index, host, confinement);
    }

    /** Every step with packages comes through here. {@code places} are as for {@link PackageCache#open}. */
    public static Environment provide(
            Requirements wanted, String user, List<Path> places, LauncherInfo host, Confinement confinement)
            throws IOException {
        String asked = String.join(
                "\0", user, places.getFirst().toString(), host.python().toString(), host.pythonVersion(), wanted.key());
        Environment environment = KNOWN.get(asked);
        if (environment == null || !Files.isDirectory(environment.folder(), NOFOLLOW_LINKS)) {
            environment = new Packages(user, places, host, confinement).environment(wanted);
            KNOWN.put(asked, environment);
        }
        return environment;
    }

    /**
     * Resolves to the text of a lock, and installs that, which alone shows that it can be met.
     *
     * @param asInstalled whether to keep the versions of the user's environment of the first format, if there is one
     */
    public static String lock(
            Requirements wanted,
            boolean asInstalled,
            String user,
            List<Path> places,
            LauncherInfo host,
            Confinement confinement)
            throws IOException {
        Packages packages = new Packages(user, places, host, confinement);
        if (asInstalled) {
            wanted.waiveHashCheck();
        }
        Optional<Lock> kept = asInstalled ? packages.lockInstalled(wanted) : Optional.empty();
        String text = (kept.isPresent() ? kept.get() : packages.resolve(wanted, false)).text();
        wanted.lockTo(text);
        packages.environment(wanted);
        return text;
    }

    /** The user's own comes first: what was resolved for a user stays at those versions. */
    private Environment environment(Requirements wanted) throws IOException {
        String own = cache.keyOf(user, wanted, index);
        Environment environment = environment(wanted, own);
        Uses.note(environment, environment.folder().endsWith(own) ? user : EVERYONE);
        return environment;
    }

    private Environment environment(Requirements wanted, String own) throws IOException {
        Optional<Environment> found = cache.find(own);
        if (found.isPresent()) {
            return found.get();
        }
        Optional<Lock> lock = wanted.lock();
        Path modules = firstFormat(wanted);
        if (Files.isDirectory(modules)
                && (lock.isPresent()
                        ? lock.get().asInstalled() && lock.get().isMetBy(versionsIn(modules))
                        : !firstFormatAskedAnotherIndex(wanted))) {
            return cache.get(own, (work, place) -> installation.adopt(user, modules, work, place));
        }
        if (wanted.namesOnlyProjects() && confinement.hasOwnSlots()) {
            try {
                String shared = cache.keyOf(EVERYONE, wanted, index);
                return cache.get(shared, (work, place) -> installation.forAll(wanted, work, place));
            } catch (Installation.NeedsBuild unshareable) {
                // Build code that one user names must not make what another imports.
            }
        }
        return cache.get(own, (work, place) -> installation.forUser(user, wanted, work, place));
    }

    private Lock resolve(Requirements wanted, boolean asInstalled) throws IOException {
        return Lock.ofResolution(cache.inWorkFolder(work -> installation.resolve(user, wanted, work)), asInstalled);
    }

    /** Nothing if there is no such environment, or an index's package took the place of the step's own in it. */
    private Optional<Lock> lockInstalled(Requirements wanted) throws IOException {
        Path modules = firstFormat(wanted);
        if (!Files.isDirectory(modules)) {
            return Optional.empty();
        }
        Map<String, String> versions = versionsIn(modules);
        if (!wanted.ownDistributionsAllow(versions)) {
            return Optional.empty();
        }
        Lock installed = Lock.ofInstalled(versions);
        wanted.lockTo(installed.text());
        try {
            return Optional.of(resolve(wanted, true));
        } catch (RunnerException noHashes) {
            if (!List.of(Reason.PACKAGES, Reason.OUTAGE, Reason.UNAVAILABLE).contains(noHashes.reason())) {
                throw noHashes;
            }
            return Optional.of(installed);
        }
    }

    private Path firstFormat(Requirements wanted) {
        return cache.firstFormat(user, wanted, firstFormatsSettings());
    }

    /** That release let the operator's indexes win, so it may hold a stranger's package of the same name. */
    private static boolean firstFormatAskedAnotherIndex(Requirements wanted) {
        return wanted.mainIndex().filter(firstFormatsSettings()::givesWayTo).isPresent();
    }

    /** That release read no {@code uv.toml} or {@code pip.conf}. */
    private static IndexSettings firstFormatsSettings() {
        return new IndexSettings(List.of(System.getenv()));
    }

    static Map<String, String> versionsIn(Path modules) throws IOException {
        try (Stream<Path> entries = Files.list(modules)) {
            List<String> names = entries.map(entry -> entry.getFileName().toString())
                    .filter(name -> name.endsWith(".dist-info"))
                    .toList();
            Map<String, String> versions = new TreeMap<>();
            Names.versions(names).forEach((name, found) -> found.forEach(version -> versions.put(name, version)));
            return versions;
        }
    }
}
