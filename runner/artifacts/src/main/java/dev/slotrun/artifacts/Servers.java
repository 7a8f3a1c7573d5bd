package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.staging.PlainPaths;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where environments go: to one server whose card names them, or each to the server that is given for its name. */
public final class Servers {
    private static final String HOST = "([A-Za-z0-9_][A-Za-z0-9._-]*|\\[[0-9A-Fa-f:.]+])";
    private static final Pattern BASE = Pattern.compile(
            "(https?)://" + HOST + "(?::([0-9]{1,5}))?(/[A-Za-z0-9._~!$&'()*+,;=:@/%-]*)?", Pattern.CASE_INSENSITIVE);
    private static final Pattern ADDRESS = Pattern.compile(HOST + ":([0-9]{1,5})");
    private static final int LAST_PORT = 65535;

    private final @Nullable Url only;
    private final Map<String, Url> named;

    /** A host as it was written, in lower case, and a port. */
    public record Address(String host, int port) {
        /** Reads {@code HOST:PORT}. */
        public static Address parse(String text) {
            Matcher parts = ADDRESS.matcher(text);
            if (!parts.matches() || Integer.parseInt(parts.group(2)) > LAST_PORT) {
                throw Refusals.invalid(PlainPaths.quote(text) + " is not HOST:PORT; write it like 127.0.0.1:8000");
            }
            return new Address(parts.group(1).toLowerCase(Locale.ROOT), Integer.parseInt(parts.group(2)));
        }

        @Override
        public String toString() {
            return host + ":" + port;
        }
    }

    /** A base URL, to which paths are added. Its text has no slash at the end. */
    public record Url(String text, Address address) {
        /** Takes {@code http} or {@code https}, a host, a port and a path, and no more. */
        public static Url parse(String text) {
            Matcher parts = BASE.matcher(text);
            try {
                if (parts.matches()) {
                    int usual = new URI(text).getScheme().equalsIgnoreCase("https") ? 443 : 80;
                    String port = Objects.toString(parts.group(3), Integer.toString(usual));
                    return new Url(text.replaceFirst("/+$", ""), Address.parse(parts.group(2) + ":" + port));
                }
            } catch (URISyntaxException _) {
                // Refused below, like any other.
            }
            throw Refusals.invalid(
                    "%s is not a base URL; write it like http://HOST:PORT or https://HOST/PATH, with no user, query or fragment"
                            .formatted(PlainPaths.quote(text.replaceFirst("//[^/]*@", "//...@"))));
        }

        @Override
        public String toString() {
            return text;
        }
    }

    private Servers(@Nullable Url only, Map<String, Url> named) {
        this.only = only;
        this.named = named;
    }

    /** Each environment must have the name of its card, or of one of that card's children. */
    public static Servers at(String url) {
        return new Servers(Url.parse(url), Map.of());
    }

    /** URLs by environment name. A card without children may have any name. */
    public static Servers byName(Map<String, String> urls) {
        Map<String, Url> named = new LinkedHashMap<>();
        urls.forEach((name, url) -> named.put(name, Url.parse(url)));
        return new Servers(null, Collections.unmodifiableMap(named));
    }

    /** Empty for {@link #at}. */
    public Set<String> names() {
        return named.keySet();
    }

    public Optional<Url> of(String environment) {
        return Optional.ofNullable(named.getOrDefault(environment, only));
    }

    /** All that a load may connect to. It follows no redirect, and a card can name only a path. */
    public List<Address> addresses() {
        return Stream.concat(Stream.ofNullable(only), named.values().stream())
                .map(Url::address)
                .distinct()
                .toList();
    }
}
