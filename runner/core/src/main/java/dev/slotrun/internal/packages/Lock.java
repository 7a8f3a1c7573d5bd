package dev.slotrun.internal.packages;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.staging.PlainPaths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The versions and hashes that some requirements resolved to, in pip's format. It adds to those requirements, which
 * still name the indexes and the local files. Nothing but pins is accepted, since build code may have written it.
 *
 * @param pins one a line, each {@code name==version} or {@code name @ URL}, with its hashes
 * @param asInstalled whether the versions are those of an environment of the first format
 */
record Lock(List<String> pins, boolean asInstalled) {
    static final int MAX_BYTES = 8 << 20;

    private static final String FORMAT = "# slotrun lock 1";
    private static final String AS_INSTALLED = "# as installed";
    private static final String EXTRAS = "(?:\\[[\\w,. -]*+])?";
    private static final Pattern PIN = Pattern.compile("(\\w[\\w.-]*+)" + EXTRAS
            + "(?:==([\\w.!+-]++)| @ (?:git\\+)?(?:https?|ssh)://[^\\s$]++)((?: --hash=\\w++:\\p{XDigit}++)*+)");
    private static final Pattern LOCAL = Pattern.compile("(\\S+ @ )?(\\.|/|file:|wheels/)");
    /** A lock can be large, and every step of a release brings the same. */
    private static final Map<String, String> DIGESTS = Collections.synchronizedMap(new WeakHashMap<>());

    static String digest(String text) {
        return DIGESTS.computeIfAbsent(text, _ -> PackageCache.digest(List.of(text)));
    }

    static Lock parse(String text) {
        List<String> lines = Requirements.lines(text);
        if (lines.isEmpty() || !lines.getFirst().equals(FORMAT)) {
            throw refusal("is damaged, or from a later release; restore it, or upgrade Slotrun");
        }
        return of(lines, lines.contains(AS_INSTALLED));
    }

    /** From what {@code uv pip compile} wrote. A local file that the requirements name needs no pin. */
    static Lock ofResolution(String text, boolean asInstalled) {
        return of(
                text.replaceAll(" \\\\\\n\\s*", " ")
                        .lines()
                        .filter(line -> !LOCAL.matcher(line).lookingAt())
                        .toList(),
                asInstalled);
    }

    static Lock ofInstalled(Map<String, String> versions) {
        return of(
                versions.entrySet().stream()
                        .map(version -> version.getKey() + "==" + version.getValue())
                        .toList(),
                true);
    }

    String text() {
        return FORMAT + "\n" + (asInstalled ? AS_INSTALLED + "\n" : "")
                + pins.stream().map(pin -> pin + "\n").collect(Collectors.joining());
    }

    /** The pins by version, which uv takes as constraints. */
    List<String> constraints() {
        return pins.stream()
                .filter(pin -> !isUrl(pin))
                .map(pin -> pin.replaceFirst("\\[.*]", ""))
                .toList();
    }

    /** The pins by URL. They replace the requirements' own URLs, as a commit replaces a branch. */
    List<String> urls() {
        return pins.stream().filter(Lock::isUrl).toList();
    }

    boolean isMetBy(Map<String, String> installed) {
        Set<Map.Entry<String, String>> versions = installed.entrySet();
        return pins.stream()
                .filter(pin -> !isUrl(pin))
                .map(PIN::matcher)
                .allMatch(
                        pin -> pin.matches() && versions.contains(Map.entry(Names.normal(pin.group(1)), pin.group(2))));
    }

    private static boolean isUrl(String pin) {
        return pin.contains(" @ ");
    }

    private static Lock of(List<String> lines, boolean asInstalled) {
        List<String> pins = new ArrayList<>();
        for (String line : lines) {
            Matcher pin = PIN.matcher(line.strip());
            if (pin.matches()) {
                pins.add(pin.group());
            } else if (!line.isBlank() && !line.startsWith("#")) {
                throw refusal("holds %s, which is not a pinned package; lock the packages again"
                        .formatted(PlainPaths.quote(line.substring(0, Math.min(line.length(), 200)))));
            }
        }
        return new Lock(List.copyOf(pins), asInstalled);
    }

    private static RunnerException refusal(String problem) {
        return new RunnerException(Reason.PACKAGES, "the packages' lock " + problem);
    }
}
