package dev.slotrun.internal.packages;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.egress.HostRule;
import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Where the operator wants packages to come from. A password reaches uv inside its index's URL, which ties it to that
 * scheme, host and port, and in a file: uv expands variables in the URLs that a package names.
 */
final class IndexSettings {
    private static final Pattern NAMED = Pattern.compile("([\\w.-]+)=(.+)");
    private static final Pattern WEB = Pattern.compile("(https?://)(?:([^/]*)@)?(.*)");
    private static final Pattern LOGIN = Pattern.compile("://[^/\\s]*@");
    private static final Pattern SERVER =
            Pattern.compile("(https?|socks\\w*)://(?:[^/]*@)?(\\[[^]]+]|[^/:?#]+)(:\\d+)?");
    private static final List<String> PYPI = List.of("https://pypi.org", "https://files.pythonhosted.org");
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
            "HTTP_PROXY", "PIP_PROXY",
            "HTTPS_PROXY", "PIP_PROXY",
            "SSL_CERT_FILE", "PIP_CERT",
            "SSL_CLIENT_CERT", "PIP_CLIENT_CERT");

    final List<Path> paths = new ArrayList<>();

    private final List<Map<String, String>> layers;
    private final Map<String, String> variables = new TreeMap<>();
    private final Map<String, List<String>> indexes = new HashMap<>();
    private final List<String> findLinks = new ArrayList<>();

    /** Each layer is a set of variables. Lists add up; of other settings, the earliest wins. */
    @TrustedPaths(LOOKS)
    IndexSettings(List<Map<String, String>> layers) {
        this.layers = layers;
        boolean hasDefault = false;
        for (Map<String, String> layer : layers) {
            for (String name : INDEXES) {
                List<String> urls = indexes.computeIfAbsent(name, _ -> new ArrayList<>());
                if (!(hasDefault && (name.equals("UV_DEFAULT_INDEX") || name.equals("UV_INDEX_URL")))) {
                    split(value(layer, name), "\\s+").map(this::index).forEach(urls::add);
                }
            }
            hasDefault = !urls("UV_DEFAULT_INDEX", "UV_INDEX_URL").isEmpty();
            Stream.concat(
                            split(value(layer, "UV_FIND_LINKS"), ","),
                            // pip passes over a folder that is missing, and uv does not.
                            split(value(layer, "PIP_FIND_LINKS"), "\\s+")
                                    .filter(place -> place.contains("://") || Files.exists(Path.of(place))))
                    .forEach(place -> findLinks.add(place(place, "")));
        }
        Stream.of(POLICIES, TRANSPORT, PROXIES).flatMap(List::stream).forEach(name -> set(name, value(name)));
        for (String name : CERTIFICATES) {
            set(name, split(value(name), ":").map(this::local).collect(Collectors.joining(":")));
        }
    }

    /** What can change the packages that are chosen. How the index is reached cannot. */
    List<Object> identity() {
        Stream<String> places = findLinks.stream().map(place -> "--find-links=" + withoutLogins(place));
        Stream<String> urls = INDEXES.stream().map(name -> withoutLogins(String.join(" ", urls(name))));
        return List.of(
                Stream.concat(places, flags().stream()).toList(),
                Stream.concat(urls, POLICIES.stream().map(this::value)).toList());
    }

    /** The operator's indexes and proxies, and the index that uv turns to by itself. */
    List<HostRule> hosts() {
        return Stream.of(
                        indexes.values().stream().flatMap(List::stream),
                        findLinks.stream(),
                        PROXIES.stream()
                                .filter(name -> !name.equals("NO_PROXY"))
                                .map(this::value)
                                .map(proxy -> proxy.contains("://") ? proxy : "http://" + proxy),
                        PYPI.stream())
                .flatMap(urls -> urls)
                .map(SERVER::matcher)
                .filter(Matcher::lookingAt)
                .map(IndexSettings::ruleFor)
                .toList();
    }

    private static HostRule ruleFor(Matcher url) {
        int usualPort = url.group(1).equals("https") ? 443 : url.group(1).equals("http") ? 80 : 1080;
        try {
            return HostRule.parse(url.group(2) + Objects.toString(url.group(3), ":" + usualPort))
                    .trusted();
        } catch (IllegalArgumentException malformed) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "in Slotrun's settings for uv or pip, " + malformed.getMessage(), malformed);
        }
    }

    List<String> flags() {
        List<String> flags = new ArrayList<>();
        if (isOn(value("UV_NO_INDEX"))) {
            flags.add("--no-index");
        }
        if (isOn(value("UV_NO_BUILD")) || value("PIP_ONLY_BINARY").equals(":all:")) {
            flags.add("--no-build");
        }
        return flags;
    }

    /** With {@code ownFirst}, no strategy lets a later index outbid the step's own distributions. */
    Map<String, String> variables(boolean ownFirst) {
        Map<String, String> chosen = new TreeMap<>(variables);
        if (ownFirst) {
            chosen.replace("UV_INDEX_STRATEGY", "unsafe-best-match", "unsafe-first-match");
        }
        return chosen;
    }

    /** The text of a {@code uv.toml}. A project that lies in one of {@code ownFolders} is asked of no index. */
    String configuration(List<String> ownFolders, Optional<Requirements.MainIndex> steps) {
        StringBuilder toml = new StringBuilder("find-links = " + toml(findLinks) + "\n");
        ownFolders.forEach(folder -> toml.append(table(folder)).append("format = \"flat\"\n"));
        if (steps.filter(Requirements.MainIndex::alone).isEmpty()) {
            urls("UV_INDEX", "UV_EXTRA_INDEX_URL").forEach(url -> toml.append(table(url)));
        }
        steps.map(main -> withOperatorsLogin(main.url()))
                .or(() -> urls("UV_DEFAULT_INDEX", "UV_INDEX_URL").stream().findFirst())
                .ifPresent(url -> toml.append(table(url)).append("default = true\n"));
        return toml.toString();
    }

    /** A file may name one of the operator's indexes, whose password it does not know. */
    private String withOperatorsLogin(String url) {
        return INDEXES.stream()
                .flatMap(name -> urls(name).stream())
                .filter(known -> isSame(known, url))
                .findFirst()
                .orElse(url);
    }

    /** Whether the step's index takes the place of another one here. */
    boolean givesWayTo(Requirements.MainIndex steps) {
        return (steps.alone() ? INDEXES : List.of("UV_DEFAULT_INDEX", "UV_INDEX_URL"))
                .stream().flatMap(name -> urls(name).stream()).anyMatch(known -> !isSame(known, steps.url()));
    }

    private static boolean isSame(String known, String url) {
        return withoutLogins(known).replaceFirst("/$", "").equals(url.replaceFirst("/$", ""));
    }

    /** Build code could read whatever the installer can, and leave it for the step. */
    boolean withholdsBuilds() {
        Stream<String> places = Stream.concat(indexes.values().stream().flatMap(List::stream), findLinks.stream());
        boolean secrets = places.anyMatch(LOGIN.asPredicate())
                || variables.containsKey("SSL_CLIENT_CERT")
                || PROXIES.stream().anyMatch(name -> value(name).contains("@"));
        return secrets && !isOn(value("SLOTRUN_TRUST_BUILDS"));
    }

    boolean forbidsBuilds() {
        return withholdsBuilds() || flags().contains("--no-build");
    }

    static String withoutLogins(String text) {
        return LOGIN.matcher(text).replaceAll("://");
    }

    static boolean isOn(String value) {
        return Set.of("1", "true", "yes", "on").contains(value.toLowerCase(Locale.ROOT));
    }

    private List<String> urls(String... names) {
        return Arrays.stream(names)
                .flatMap(name -> indexes.getOrDefault(name, List.of()).stream())
                .toList();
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
        Map<String, String> service = layers.getFirst();
        String prefix = "UV_INDEX_" + indexName.toUpperCase(Locale.ROOT).replaceAll("\\W", "_");
        String[] inUrl = Objects.toString(web.group(2), "").split(":", 2);
        String login = service.getOrDefault(prefix + "_USERNAME", decode(inUrl[0]));
        String password = service.getOrDefault(prefix + "_PASSWORD", inUrl.length > 1 ? decode(inUrl[1]) : "");
        String both = encode(login) + (password.isEmpty() ? "" : ":" + encode(password));
        return web.group(1) + (both.isEmpty() ? "" : both + "@") + web.group(3);
    }

    private String local(String place) {
        try {
            Path path = (place.startsWith("file:") ? Path.of(URI.create(place)) : Path.of(place)).toAbsolutePath();
            paths.add(path);
            return place.startsWith("file:") ? place : path.toString();
        } catch (IllegalArgumentException malformed) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "%s, in Slotrun's settings for uv or pip, is not a path".formatted(place));
        }
    }

    private String value(String name) {
        return layers.stream()
                .map(layer -> value(layer, name))
                .filter(value -> !value.isEmpty())
                .findFirst()
                .orElse("");
    }

    private static String value(Map<String, String> layer, String name) {
        String own = layer.getOrDefault(
                name, PROXIES.contains(name) ? layer.getOrDefault(name.toLowerCase(Locale.ROOT), "") : "");
        return own.isEmpty() && PIP_NAMES.containsKey(name) ? layer.getOrDefault(PIP_NAMES.get(name), "") : own;
    }

    private void set(String name, String value) {
        if (!value.isEmpty()) {
            variables.put(name, value);
        }
    }

    private static String table(String url) {
        return "[[index]]\nurl = " + toml(url) + "\n";
    }

    /** JSON's strings and lists are TOML's too. */
    private static String toml(Object value) {
        return new String(JsonText.write(value), UTF_8);
    }

    private static Stream<String> split(String list, String separator) {
        return Arrays.stream(list.split(separator, -1)).map(String::strip).filter(item -> !item.isEmpty());
    }

    private static String decode(String text) {
        return URLDecoder.decode(text.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B"), UTF_8);
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }
}
