package dev.slotrun.models.internal.transport;

import java.net.MalformedURLException;
import java.net.URI;
import java.net.URL;
import java.util.Optional;

/** Reads addresses as {@link URL}s, because a {@link URI} has no host if that holds a {@code _}, as Compose's do. */
final class Address {
    private Address() {}

    static Optional<URL> parse(String text) {
        try {
            return Optional.of(URI.create(text).toURL())
                    .filter(url -> url.getProtocol().matches("https?")
                            && !url.getHost().isEmpty())
                    .filter(url -> url.getPort() <= 65535);
        } catch (MalformedURLException | IllegalArgumentException notAnAddress) {
            return Optional.empty();
        }
    }

    static int portOf(URL url) {
        return url.getPort() < 0 ? url.getDefaultPort() : url.getPort();
    }
}
