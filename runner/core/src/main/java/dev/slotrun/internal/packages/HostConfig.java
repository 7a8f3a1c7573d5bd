package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.toml.TomlMapper;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * The host's {@code uv.toml} and {@code pip.conf} files, restated as the variables that mean the same. One that cannot
 * be read stops the installation: without it, a private name would be asked of the public index.
 */
@TrustedPaths(CALLERS)
final class HostConfig {
    private static final Map<String, String> UV_SETTINGS = Map.ofEntries(
            Map.entry("index-url", "UV_INDEX_URL"),
            Map.entry("extra-index-url", "UV_EXTRA_INDEX_URL"),
            Map.entry("find-links", "UV_FIND_LINKS"),
            Map.entry("no-index", "UV_NO_INDEX"),
            Map.entry("index-strategy", "UV_INDEX_STRATEGY"),
            Map.entry("exclude-newer", "UV_EXCLUDE_NEWER"),
            Map.entry("prerelease", "UV_PRERELEASE"),
            Map.entry("resolution", "UV_RESOLUTION"),
            Map.entry("no-build", "UV_NO_BUILD"),
            Map.entry("only-binary", "PIP_ONLY_BINARY"),
            Map.entry("offline", "UV_OFFLINE"),
            Map.entry("native-tls", "UV_NATIVE_TLS"),
            Map.entry("system-certs", "UV_SYSTEM_CERTS"),
            Map.entry("allow-insecure-host", "UV_INSECURE_HOST"),
            Map.entry("http-proxy", "HTTP_PROXY"),
            Map.entry("https-proxy", "HTTPS_PROXY"),
            Map.entry("no-proxy", "NO_PROXY"));
    private static final List<String> PLACES = List.of("index-url", "extra-index-url", "find-links");

    private final Map<String, String> service;

    private HostConfig(Map<String, String> service) {
        this.service = service;
    }

    /** The service's variables, and then each file's. An earlier one wins. */
    static List<Map<String, String>> layers(Map<String, String> service, Path python) {
        HostConfig config = new HostConfig(service);
        List<Map<String, String>> layers = new ArrayList<>(List.of(service));
        config.uvFiles().forEach(file -> layers.add(readUv(file)));
        Map<String, String> pip = new HashMap<>();
        config.pipFiles(python).forEach(file -> readPip(file, pip));
        layers.add(pipVariables(pip));
        return layers;
    }

    /** The most binding first. */
    private List<Path> uvFiles() {
        if (!value("UV_CONFIG_FILE").isEmpty()) {
            return List.of(Path.of(value("UV_CONFIG_FILE")).toAbsolutePath());
        }
        if (IndexSettings.isOn(value("UV_NO_CONFIG"))) {
            return List.of();
        }
        Stream<Path> system = Stream.concat(systemFolders(), Stream.of(Path.of("/etc")))
                .map(folder -> folder.resolve("uv/uv.toml"))
                .filter(Files::exists)
                .limit(1);
        return Stream.concat(Stream.of(userFolder().resolve("uv/uv.toml")).filter(Files::exists), system)
                .toList();
    }

    /** The most binding last. */
    private List<Path> pipFiles(Path python) {
        String chosen = value("PIP_CONFIG_FILE");
        if (chosen.equals("/dev/null")) {
            return List.of();
        }
        List<Path> files = new ArrayList<>();
        systemFolders().forEach(folder -> files.add(folder.resolve("pip/pip.conf")));
        files.add(Path.of("/etc/pip.conf"));
        if (chosen.isEmpty() || !Files.exists(Path.of(chosen))) {
            files.addAll(List.of(home().resolve(".pip/pip.conf"), userFolder().resolve("pip/pip.conf")));
        }
        files.add(python.resolve("../../pip.conf").normalize());
        if (!chosen.isEmpty()) {
            files.add(Path.of(chosen));
        }
        return files.stream().filter(Files::exists).toList();
    }

    private static Map<String, String> readUv(Path file) {
        JsonNode toml;
        try {
            toml = new TomlMapper().readTree(String.join("\n", lines(file)));
        } catch (JacksonException malformed) {
            // Its message may quote a password.
            throw unusable(file + " is not TOML");
        }
        Map<String, String> variables = new HashMap<>();
        for (JsonNode table : List.of(toml, toml.path("pip"))) {
            UV_SETTINGS.forEach((key, name) -> {
                JsonNode value = table.path(key);
                for (JsonNode item : value.isArray() || value.isMissingNode() ? value : List.of(value)) {
                    String text = PLACES.contains(key) ? place(item.asText(), file) : item.asText();
                    add(variables, name, text, value.isArray());
                }
            });
        }
        for (JsonNode index : toml.path("index")) {
            String url = place(index.path("url").asText(), file);
            String named = index.has("name") ? index.path("name").asText() + "=" + url : url;
            if (index.path("explicit").asBoolean()) {
                // Only a project can ask for such an index. As the default, it turns the public one off.
                if (index.path("default").asBoolean()) {
                    throw unusable(file + " has an explicit default index, which no step can name");
                }
            } else if (index.path("format").asText().equals("flat")) {
                add(variables, "UV_FIND_LINKS", url, true);
                if (index.path("default").asBoolean()) {
                    variables.put("UV_NO_INDEX", "true");
                }
            } else {
                add(variables, index.path("default").asBoolean() ? "UV_DEFAULT_INDEX" : "UV_INDEX", named, true);
            }
        }
        return variables;
    }

    private static void add(Map<String, String> variables, String name, String text, boolean toList) {
        String separator = name.equals("UV_FIND_LINKS") || name.equals("NO_PROXY") ? "," : " ";
        variables.merge(name, text, (earlier, later) -> toList ? earlier + separator + later : later);
    }

    /** A path starts at the file that names it. As a URL, it has no space or comma to split a list at. */
    private static String place(String named, Path file) {
        return named.contains("://")
                ? named
                : file.resolveSibling(named).normalize().toUri().toString().replace(",", "%2C");
    }

    /** Adds each setting as {@code section.key}. */
    private static void readPip(Path file, Map<String, String> settings) {
        String section = null;
        String key = null;
        int keyIndent = 0;
        for (String typed : lines(file)) {
            // To pip, a no-break space is a space.
            String line = typed.replaceAll("\\h", " ");
            String text = line.strip();
            int indent = line.length() - line.stripLeading().length();
            String[] parts = text.split("[=:]", 2);
            if (text.isEmpty() || text.startsWith("#") || text.startsWith(";")) {
                continue;
            }
            if (key != null && indent > keyIndent) {
                settings.merge(key, text, (earlier, later) -> (earlier + " " + later).strip());
            } else if (text.startsWith("[") && text.contains("]")) {
                section = text.substring(1, text.lastIndexOf(']'));
                key = null;
            } else if (section != null && parts.length == 2) {
                key = section + "."
                        + parts[0].strip()
                                .replaceFirst("^--", "")
                                .replace('-', '_')
                                .toUpperCase(Locale.ROOT);
                keyIndent = indent;
                settings.put(key, parts[1].strip());
            } else {
                throw unusable(file + " has a line that is neither a [section] nor a setting in one");
            }
        }
    }

    private static Map<String, String> pipVariables(Map<String, String> settings) {
        Map<String, String> variables = new HashMap<>();
        for (String section : List.of("DEFAULT.", "global.", "install.")) {
            settings.forEach((key, value) -> {
                if (key.startsWith(section)) {
                    variables.put("PIP_" + key.substring(section.length()), value);
                }
            });
        }
        return variables;
    }

    private static List<String> lines(Path file) {
        try {
            return Requirements.lines(new String(Files.readAllBytes(file), UTF_8));
        } catch (IOException error) {
            throw unusable(IoErrors.describe(error));
        }
    }

    private Stream<Path> systemFolders() {
        String folders = value("XDG_CONFIG_DIRS");
        return Arrays.stream((folders.isEmpty() ? "/etc/xdg" : folders).split(":", -1))
                .filter(folder -> folder.startsWith("/"))
                .map(Path::of);
    }

    private Path userFolder() {
        String folder = value("XDG_CONFIG_HOME");
        return folder.startsWith("/") ? Path.of(folder) : home().resolve(".config");
    }

    private Path home() {
        return Path.of(Objects.toString(service.get("HOME"), System.getProperty("user.home")));
    }

    private String value(String name) {
        return service.getOrDefault(name, "");
    }

    private static RunnerException unusable(String why) {
        return new RunnerException(
                Reason.UNAVAILABLE,
                "cannot use the host's settings for packages (%s); mend the file, or pass over it with UV_NO_CONFIG=1 or PIP_CONFIG_FILE=/dev/null"
                        .formatted(why));
    }
}
