package dev.slotrun.spi;

import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What a launcher says of itself and of its host.
 *
 * @param slots whether it is root, and runs commands under the uids of its range
 * @param runArea where a service that did not start it may stage files; empty otherwise
 * @param landlock the kernel's Landlock ABI, or 0
 * @param gate whether it can hold a command to a list of hosts
 * @param controllers such as {@code memory:v2}
 * @param home where a command's private home is mounted
 * @param pythonNames the names beside {@code python} that are the same interpreter
 */
public record LauncherInfo(
        boolean slots,
        int group,
        int firstUid,
        int lastUid,
        String runArea,
        boolean namespaces,
        int landlock,
        boolean seccomp,
        boolean gate,
        List<String> controllers,
        Path home,
        List<Path> systemPaths,
        Path python,
        String pythonVersion,
        List<String> pythonNames) {

    public static final List<String> USUAL_PYTHONS = List.of("python", "python3");

    /** Whether a command line's first word is the configured Python, by a name or by its path. */
    public boolean isPython(String word) {
        return USUAL_PYTHONS.contains(word)
                || pythonNames.stream()
                        .anyMatch(name -> word.equals(name)
                                || word.equals(python.resolveSibling(name).toString()));
    }

    public boolean hasController(String name) {
        return controllers.contains(name + ":v1") || controllers.contains(name + ":v2");
    }

    /** What the launcher's interpreter starts with. A warm step shares these, so every request begins with them. */
    public static Map<String, String> startEnvironment() {
        Map<String, String> environment = new LinkedHashMap<>();
        environment.put("HOME", "/slot/home");
        environment.put("LANG", "C.UTF-8");
        environment.put("LC_ALL", "C.UTF-8");
        environment.put("PYTHONUNBUFFERED", "1");
        return environment;
    }
}
