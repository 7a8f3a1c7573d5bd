package dev.slotrun.internal.packages;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Where the operator wants packages to come from, out of the service's variables. Passwords move from there to a netrc
 * file, which ties each to its host: uv expands variables in the URLs that a package names.
 */
public final class IndexSettings {
    private static final Pattern NAMED = Pattern.compile("([\\w.-]+)=(.+)");
    private static final Pattern WEB = Pattern.compile("(https?://)(?:([^/]*)@)?((\\[[^]]*]|[^/:]*).*)");
    private static final List<String> INDEXES =
            List.of("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL");
    private static final List<String> POLICIES =
            List.of("UV_INDEX_STRATEGY", "UV_EXCLUDE_NEWER", "UV_PRERELEASE", "UV_RESOLUTION");
    private static final List<String> CERTIFICATES = List.of("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT");
    private static final List<String> PROXIES = List.of("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY");
    private static final List<String> TRANSPORT = List.of(
            "UV_OFFLINE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST", "UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES");
    private static final Map<String, String> PIP_NAMES = Map.of(
            "UV_INDEX_URL", "PIP_INDEX_URL",
            "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL",
            "UV_NO_INDEX", "PIP_NO_INDEX",
            "UV_INSECURE_HOST", "PIP_TRUSTED_HOST",
            "SSL_CERT_FILE", "PIP_CERT",
            "SSL_CLIENT_CERT", "PIP_CLIENT_CERT");

    final Map<String, String> variables = new TreeMap<>();
    final List<String> flags = new ArrayList<>();
    final List<Path> paths = new ArrayList<>();
    final List<String> netrc = new ArrayList<>();

    private final Map<String, String> service;

    public IndexSettings(Map<String, String> service) {
        this.service = service;
        for (String name : INDEXES) {
            set(name, split(value(name), "\\s+").map(this::index).collect(Collectors.joining(" ")));
        }
        Stream.concat(POLICIES.stream(), TRANSPORT.stream()).forEach(name -> set(name, value(name)));
        for (String name : PROXIES) {
            set(name, service.getOrDefault(name, value(name.toLowerCase(Locale.ROOT))));
        }
        for (String name : CERTIFICATES) {
            set(name, split(value(name), ":").map(this::local).collect(Collectors.joining(":")));
        }
        Stream.concat(
                        split(value("UV_FIND_LINKS"), ","),
                        // pip passes over a folder that is missing, and uv does not.
                        split(value("PIP_FIND_LINKS"), "\\s+")
                                .filter(place -> place.contains("://") || Files.exists(Path.of(place))))
                .forEach(place -> flags.add("--find-links=" + place(place, "")));
        if (isOn("UV_NO_INDEX")) {
            flags.add("--no-index");
        }
        if (isOn("UV_NO_BUILD") || value("PIP_ONLY_BINARY").equals(":all:")) {
            flags.add("--no-build");
        }
    }

    /** What can change the packages that are chosen. How the index is reached cannot. */
    List<Object> identity() {
        return List.of(
                flags,
                Stream.concat(INDEXES.stream(), POLICIES.stream())
                        .map(name -> variables.getOrDefault(name, ""))
                        .toList());
    }

    /** Build code could read whatever the installer can, and leave it for the step. */
    boolean withholdsBuilds() {
        boolean secrets = !netrc.isEmpty()
                || variables.containsKey("SSL_CLIENT_CERT")
                || PROXIES.stream()
                        .anyMatch(name -> variables.getOrDefault(name, "").contains("@"));
        return secrets && !isOn("SLOTRUN_TRUST_BUILDS");
    }

    boolean forbidsBuilds() {
        return withholdsBuilds() || flags.contains("--no-build");
    }

    private String index(String entry) {
        Matcher named = NAMED.matcher(entry);
        return named.matches() ? place(named.group(2), named.group(1)) : place(entry, "");
    }

    private String place(String place, String indexName) {
        Matcher web = WEB.matcher(place);
        if (!web.matches()) {
            return local(place);
        }
        String prefix = "UV_INDEX_" + indexName.toUpperCase(Locale.ROOT).replaceAll("\\W", "_");
        String[] inUrl = Objects.toString(web.group(2), "").split(":", 2);
        String login = service.getOrDefault(prefix + "_USERNAME", decode(inUrl[0]));
        String password = service.getOrDefault(prefix + "_PASSWORD", inUrl.length > 1 ? decode(inUrl[1]) : "");
        if (!(login + password).isEmpty()) {
            netrc.add("machine %s login %s password %s".formatted(web.group(4), quote(login), quote(password)));
        }
        return web.group(1) + web.group(3);
    }

    private String local(String place) {
        try {
            Path path = (place.startsWith("file:") ? Path.of(URI.create(place)) : Path.of(place)).toAbsolutePath();
            paths.add(path);
            return place.startsWith("file:") ? place : path.toString();
        } catch (IllegalArgumentException malformed) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "%s, in Slotrun's UV_ or PIP_ variables, is not a path".formatted(place));
        }
    }

    private String value(String name) {
        String own = service.getOrDefault(name, "");
        return own.isEmpty() && PIP_NAMES.containsKey(name) ? service.getOrDefault(PIP_NAMES.get(name), "") : own;
    }

    private boolean isOn(String name) {
        return Set.of("1", "true", "yes", "on").contains(value(name).toLowerCase(Locale.ROOT));
    }

    private void set(String name, String value) {
        if (!value.isEmpty()) {
            variables.put(name, value);
        }
    }

    private static Stream<String> split(String list, String separator) {
        return Arrays.stream(list.split(separator, -1)).map(String::strip).filter(item -> !item.isEmpty());
    }

    private static String decode(String text) {
        return URLDecoder.decode(text.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B"), UTF_8);
    }

    private static String quote(String text) {
        return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    }
}
