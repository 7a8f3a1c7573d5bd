package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * All that one command asks for, restated so that it names no file of the host. The installer gets copies of the local
 * distributions, and nothing else of the folders that they lie in.
 *
 * <p>uv judges names, versions, markers, extras, hashes and the values of options. Lines are joined, included and told
 * from paths here because that must happen before uv starts: every step needs the {@link #key} of its environment, which
 * covers the included files and the local distributions, and uv could open a path only if it had the step's grants.
 * Options are listed because others would have it read, or build, what was not checked.
 */
public final class Requirements {
    private static final int MAX_FILE_BYTES = 4 << 20;
    private static final int MAX_FILES = 100;
    private static final String WHEELS = "wheels";
    private static final String ARCHIVE = "\\.(?:whl|tar\\.gz|zip)";
    private static final Pattern DISTRIBUTION = Pattern.compile("[\\w.+!-]+" + ARCHIVE);
    private static final Pattern COMMENT = Pattern.compile("(?s)(^|\\s)#.*");
    /** One of a line's options. Its value ends where the next one starts. */
    private static final Pattern OPTION = Pattern.compile(
            "(?s)(--[a-z-]++|-[a-z])(?:\\s++(?=-[a-z-])|[\\s=]*+(\"[^\"]*+\"|'[^']*+'|.*?)(?:(?<!\\s)\\s++(?=--[a-z]|-[a-z]\\s)|\\z))");

    private static final Pattern OPTION_BUT_HASH = Pattern.compile("(^|\\s)(-[a-z]|--(?!hash[=\\s]))");
    private static final Pattern WEB = Pattern.compile("https?://\\S+");
    private static final Pattern REMOTE = Pattern.compile("(?:git\\+)?(?:https?|ssh)://");
    private static final Pattern NAME_AT = Pattern.compile("[\\w.-]++\\s*+(?:\\[[^]]*+])?\\s*+@\\s*+");
    private static final Pattern PATH = Pattern.compile("\\.|[^;]*/|[^;\\s]*" + ARCHIVE + "(?:$|[\\s;\\[])");
    private static final Pattern LOCAL = Pattern.compile("(?s)(.*?" + ARCHIVE + ")($|[\\s;\\[].*)");
    private static final Pattern PLACE = Pattern.compile("[@/:\\\\]");

    private final UserFiles files;
    private final SortedSet<String> packages = new TreeSet<>();
    private final SortedSet<String> constraints = new TreeSet<>();
    private final Set<String> indexLines = new LinkedHashSet<>();
    private final Set<String> flags = new LinkedHashSet<>();
    private final SortedMap<String, Local> locals = new TreeMap<>();
    private final Set<String> included = new HashSet<>();
    private final Formats formats = new Formats();
    private @Nullable MainIndex mainIndex;
    private @Nullable String lock;
    private boolean waivesHashCheck;

    /** @param alone whether the operator's extra indexes go too, as in pip; a header keeps them, as in uv */
    record MainIndex(String url, boolean alone) {}

    /** Where a line stands, and where its relative paths start. */
    record Origin(String name, @Nullable Path folder) {
        RunnerException refusal(String problem) {
            return new RunnerException(Reason.PACKAGES, name + ": " + problem);
        }
    }

    private record Local(Path file, long size, long modifiedNanos) {}

    public Requirements(UserFiles files) {
        this.files = files;
    }

    public boolean isEmpty() {
        return packages.isEmpty();
    }

    /** Adds a file in pip's format. */
    public void readFile(Path file) {
        Origin origin = new Origin(file.toString(), file.getParent());
        include(file, false, origin);
        addWheelsBeside(origin);
    }

    /** Adds requirements that came with the command, and so have no folder. */
    public void addAll(List<String> requirements) {
        requirements.forEach(requirement -> require(requirement, new Origin("packages", null)));
    }

    /** The text of a {@link Lock}, which is not read unless something has to be installed. */
    public void lockTo(String text) {
        lock = text;
    }

    /** For what was published before one hash asked for all. */
    void waiveHashCheck() {
        waivesHashCheck = true;
    }

    /** A lock passed this check when it was made. */
    boolean needsHashCheck() {
        return lock == null
                && (flags.contains("--require-hashes")
                        || (!waivesHashCheck && !HashCheck.hashed(packages).isEmpty()));
    }

    /** The last one that was named. */
    Optional<MainIndex> mainIndex() {
        return Optional.ofNullable(mainIndex);
    }

    Optional<Lock> lock() {
        return Optional.ofNullable(lock).map(Lock::parse);
    }

    /** Short, and equal for two commands that ask for the same, in whatever order and from whatever folder. */
    public String key() {
        // No line holds a control character.
        StringBuilder key = new StringBuilder(lock == null ? "" : Lock.digest(lock));
        for (Collection<String> lines : identity()) {
            key.append('\f').append(String.join("\n", lines));
        }
        if (mainIndex != null) {
            // The same line means more in a file than in a header.
            key.append('\f').append(mainIndex.url()).append(' ').append(mainIndex.alone());
        }
        return key.length() <= Memo.MAX_KEY_CHARS / 2 ? key.toString() : PackageCache.digest(List.of(key.toString()));
    }

    /** All but the lock. The first format's keys were made of this. */
    List<Collection<String>> identity() {
        List<String> stamps = new ArrayList<>();
        locals.forEach((name, local) -> stamps.add(name + " " + local.size() + " " + local.modifiedNanos()));
        return List.of(packages, constraints, indexLines, flags, stamps);
    }

    boolean insistsOnBuilding() {
        return formats.insistOnBuilding();
    }

    /** Whether all of it comes from the operator's indexes: no file, URL or index of the user's, and no call to build. */
    boolean namesOnlyProjects() {
        return locals.isEmpty()
                && indexLines.isEmpty()
                && !insistsOnBuilding()
                && flags.stream().noneMatch(flag -> flag.startsWith("--find-links"))
                && lock().map(Lock::urls).orElse(List.of()).isEmpty()
                && Stream.concat(packages.stream(), constraints.stream())
                        .noneMatch(line -> PLACE.matcher(
                                        HashCheck.HASH.matcher(line).replaceAll(""))
                                .find());
    }

    /** Whether it names an index or a URL of its own. */
    boolean namesRemotePlace() {
        return Stream.of(
                        indexLines,
                        flags,
                        packages,
                        constraints,
                        lock().map(Lock::urls).orElse(List.of()))
                .flatMap(Collection::stream)
                .anyMatch(REMOTE.asPredicate());
    }

    /** Where {@link #writeTo} puts the local distributions, if there are any. */
    List<String> ownFolders() {
        return locals.isEmpty() ? List.of() : List.of("./" + WHEELS);
    }

    /** False if a project that lies among the local distributions has another version here. */
    boolean ownDistributionsAllow(Map<String, String> versions) {
        return Names.versions(locals.keySet()).entrySet().stream()
                .allMatch(own ->
                        !versions.containsKey(own.getKey()) || own.getValue().contains(versions.get(own.getKey())));
    }

    /**
     * Writes {@code requirements.txt}, {@code constraints.txt} and the local distributions into an empty folder, and
     * returns the further arguments for a uv that starts there. {@code hashed.txt} asks for the {@link HashCheck}.
     */
    @TrustedPaths(OWN)
    List<String> writeTo(Path folder) throws IOException {
        Lock pinned = lock().orElse(new Lock(List.of(), false));
        List<String> urls = pinned.urls();
        Predicate<String> stays =
                line -> urls.isEmpty() || !REMOTE.matcher(line).find();
        List<String> extraIndexes =
                indexLines.stream().filter(line -> line.startsWith("--extra")).toList();
        if (needsHashCheck()) {
            Files.write(
                    folder.resolve("hashed.txt"),
                    Stream.concat(extraIndexes.stream(), HashCheck.toCheck(packages).stream())
                            .toList());
            Files.write(folder.resolve("hashed-constraints.txt"), HashCheck.hashed(constraints));
        }
        List<String> lines = new ArrayList<>(extraIndexes);
        packages.stream().filter(stays).forEach(lines::add);
        lines.addAll(urls);
        Files.write(folder.resolve("requirements.txt"), lines);
        List<String> limits = new ArrayList<>(pinned.constraints());
        constraints.stream().filter(stays).forEach(limits::add);
        limits.addAll(ownWheelPins());
        Files.write(folder.resolve("constraints.txt"), limits);
        List<String> arguments = new ArrayList<>();
        Files.createDirectory(folder.resolve(WHEELS));
        arguments.add("--find-links=" + WHEELS);
        for (Map.Entry<String, Local> local : locals.entrySet()) {
            try (InputStream content = files.open(local.getValue().file())) {
                Files.copy(content, folder.resolve(WHEELS).resolve(local.getKey()));
            }
        }
        flags.stream()
                .filter(flag -> !flag.matches("--(only-binary=.*|no-binary=.*|require-hashes)"))
                .forEach(arguments::add);
        arguments.addAll(formats.arguments());
        return arguments;
    }

    /** The order of indexes does not bind a find-links place, whose higher version would beat the step's own wheel. */
    private List<String> ownWheelPins() {
        Map<String, Set<String>> all = Names.versions(locals.keySet());
        List<String> wheels =
                locals.keySet().stream().filter(name -> name.endsWith(".whl")).toList();
        return Names.versions(wheels).keySet().stream()
                .filter(name -> all.getOrDefault(name, Set.of()).size() == 1)
                .flatMap(name -> all.getOrDefault(name, Set.of()).stream().map(version -> name + "==" + version))
                .toList();
    }

    static List<String> lines(String text) {
        return Text.withoutBom(text).lines().toList();
    }

    void require(String requirement, Origin origin) {
        packages.add(restate(requirement, origin));
    }

    void constrain(String requirement, Origin origin) {
        constraints.add(restate(requirement, origin));
    }

    /** From a header. */
    void option(String name, String value, Origin origin) {
        option(name, value, false, origin);
    }

    private void option(String name, String value, boolean inFile, Origin origin) {
        requirePlain(value, origin);
        switch (name) {
            case "-r", "--requirement" -> include(path(value, origin), false, origin);
            case "-c", "--constraint" -> include(path(value, origin), true, origin);
            case "-i", "--index-url", "--extra-index-url" -> {
                if (!WEB.matcher(value).matches()) {
                    throw origin.refusal("an index needs an http or https URL; use find-links for a folder of wheels");
                }
                indexLines.add(name + " " + value);
                mainIndex = name.startsWith("--extra") ? mainIndex : new MainIndex(value, inFile);
            }
            case "-f", "--find-links" -> {
                if (WEB.matcher(value).matches()) {
                    flags.add("--find-links=" + value);
                } else {
                    addFolder(path(value, origin), origin);
                }
            }
            case "--no-index", "--require-hashes", "--pre" -> {
                if (!value.isEmpty()) {
                    throw origin.refusal(name + " takes no value; give each requirement a line of its own");
                }
                flags.add(name.equals("--pre") ? "--prerelease=allow" : name);
            }
            case "--only-binary", "--no-binary" -> {
                flags.add(name + "=" + value);
                formats.add(name, value);
            }
            case "--exclude-newer", "--prerelease", "--resolution" -> flags.add(name + "=" + value);
            default -> throw origin.refusal(name + " is not supported; remove it");
        }
    }

    @TrustedPaths(LOOKS)
    void addWheelsBeside(Origin origin) {
        Path folder = origin.folder();
        if (folder != null && !isEmpty() && Files.isDirectory(folder.resolve(WHEELS))) {
            addFolder(folder.resolve(WHEELS), origin);
        }
    }

    private void include(Path file, boolean asConstraints, Origin from) {
        if (!included.add(asConstraints + " " + file.normalize())) {
            return;
        }
        if (included.size() > MAX_FILES) {
            throw from.refusal("over %d files are included; join them".formatted(MAX_FILES));
        }
        List<String> lines = lines(text(file, from));
        StringBuilder joined = new StringBuilder();
        for (int at = 0; at < lines.size(); at++) {
            String part = COMMENT.matcher(lines.get(at)).replaceFirst("").stripTrailing();
            boolean continued = part.endsWith("\\");
            joined.append(part, 0, part.length() - (continued ? 1 : 0));
            if (!continued || at == lines.size() - 1) {
                Origin origin = new Origin(file + ", line " + (at + 1), file.getParent());
                addLine(joined.toString().strip(), asConstraints, origin);
                joined.setLength(0);
            }
        }
    }

    private String text(Path file, Origin from) {
        try (InputStream in = files.open(file)) {
            byte[] bytes = in.readNBytes(MAX_FILE_BYTES + 1);
            String text = Text.decode(bytes);
            if (bytes.length > MAX_FILE_BYTES || text.indexOf('\0') >= 0) {
                throw from.refusal(file + " is not text of at most 4 MiB; save it as UTF-8");
            }
            return text;
        } catch (IOException error) {
            throw unreadable(error, from);
        }
    }

    private void addLine(String line, boolean asConstraint, Origin origin) {
        Matcher option = OPTION.matcher(line);
        if (option.lookingAt()) {
            do {
                String value = Objects.toString(option.group(2), "");
                option(option.group(1), value.replaceFirst("^([\"'])(.*)\\1$", "$2"), true, origin);
            } while (option.region(option.end(), line.length()).lookingAt());
            if (option.regionStart() < line.length()) {
                throw origin.refusal(
                        PlainPaths.quote(line.substring(option.regionStart())) + " is not an option; remove it");
            }
        } else if (!line.isEmpty()) {
            (asConstraint ? constraints : packages).add(restate(line, origin));
        }
    }

    private String restate(String given, Origin origin) {
        String requirement = given.strip();
        requirePlain(requirement, origin);
        if (requirement.isEmpty()
                || requirement.endsWith("\\")
                || OPTION_BUT_HASH.matcher(requirement).find()) {
            throw origin.refusal(PlainPaths.quote(given) + " is not a requirement; write one like requests>=2");
        }
        Matcher name = NAME_AT.matcher(requirement);
        int start = name.lookingAt() ? name.end() : 0;
        String place = requirement.substring(start);
        if (REMOTE.matcher(place).lookingAt()
                || (start == 0 && !PATH.matcher(place).lookingAt())) {
            return requirement;
        }
        Matcher local = LOCAL.matcher(place);
        if (!local.matches()) {
            throw origin.refusal(PlainPaths.quote(given) + " is not a .whl, .tar.gz or .zip file; build a wheel of it");
        }
        return requirement.substring(0, start) + "./" + WHEELS + "/" + addFile(path(local.group(1), origin), origin)
                + local.group(2);
    }

    private static void requirePlain(String text, Origin origin) {
        if (text.codePoints().anyMatch(point -> point != '\t' && PlainPaths.isUnprintable(point))) {
            throw origin.refusal(PlainPaths.quote(text) + " holds a control character; remove it");
        }
        if (text.contains("${")) {
            throw origin.refusal(
                    "variables such as ${NAME} are not expanded; write the value, or set UV_INDEX for Slotrun");
        }
    }

    private static Path path(String named, Origin origin) {
        Path folder = origin.folder();
        if (folder == null || named.isEmpty() || REMOTE.matcher(named).lookingAt()) {
            throw origin.refusal(PlainPaths.quote(named) + " must be a path, named in a file on disk");
        }
        try {
            return folder.resolve(
                    named.startsWith("file:")
                            ? URLDecoder.decode(
                                    named.replaceFirst("^file:(//)?", "").replace("+", "%2B"), UTF_8)
                            : named);
        } catch (IllegalArgumentException malformed) {
            throw origin.refusal(PlainPaths.quote(named) + " is not a path");
        }
    }

    private void addFolder(Path folder, Origin origin) {
        try {
            files.list(folder).stream()
                    .filter(DISTRIBUTION.asMatchPredicate())
                    .forEach(name -> addFile(folder.resolve(name), origin));
        } catch (IOException error) {
            throw unreadable(error, origin);
        }
    }

    private String addFile(Path file, Origin origin) {
        String name = Objects.toString(file.getFileName());
        try {
            FileStatus status = files.status(file);
            if (!status.isFile() || !DISTRIBUTION.matcher(name).matches()) {
                throw origin.refusal(file + " is not a distribution; name a file as its build made it");
            }
            locals.putIfAbsent(name, new Local(file, status.size(), status.modifiedNanos()));
            return name;
        } catch (IOException error) {
            throw unreadable(error, origin);
        }
    }

    private static RunnerException unreadable(IOException error, Origin origin) {
        return origin.refusal("cannot read " + IoErrors.describe(error));
    }
}
