package dev.slotrun.models.internal.transport;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.math.BigInteger;
import java.net.Authenticator;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.URL;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The proxy that the usual variables name, which the JDK does not read. */
final class HttpProxy {
    final String variable;
    private final URL address;
    private final String user;
    private final String password;

    private HttpProxy(String variable, String setting) {
        this.variable = variable;
        this.address = Address.parse(setting.contains("://") ? setting : "http://" + setting)
                .filter(url -> url.getProtocol().equals("http"))
                .orElseThrow(() -> Endpoint.wrong(
                        ("%s is not an HTTP proxy's address; write it as http://[USER:PASSWORD@]HOST:PORT with the"
                                        + " password percent-encoded, or list the provider in NO_PROXY")
                                .formatted(variable)));
        String[] login = address.getUserInfo() == null
                ? new String[] {""}
                : address.getUserInfo().split(":", 2);
        this.user = decoded(login[0]);
        this.password = login.length == 2 ? decoded(login[1]) : "";
    }

    /** Never one for this machine itself, which is another machine to a proxy. */
    static Optional<HttpProxy> toReach(URL target, Map<String, String> environment) {
        String host = target.getHost().toLowerCase(Locale.ROOT);
        boolean direct = host.equals("localhost")
                || literal(host).filter(InetAddress::isLoopbackAddress).isPresent()
                || firstSet(environment, "no_proxy").stream()
                        .flatMap(name -> Arrays.stream(
                                Endpoint.setting(environment, name).split("[,\\s]+")))
                        .anyMatch(entry -> covers(entry.toLowerCase(Locale.ROOT), host, Address.portOf(target)));
        return direct
                ? Optional.empty()
                : firstSet(environment, target.getProtocol() + "_proxy", "all_proxy")
                        .map(name -> new HttpProxy(name, Endpoint.setting(environment, name)));
    }

    HttpURLConnection open(URL target) throws IOException {
        var place = new InetSocketAddress(address.getHost(), Address.portOf(address));
        var connection = (HttpURLConnection) target.openConnection(new Proxy(Proxy.Type.HTTP, place));
        if (!user.isEmpty() && target.getProtocol().equals("http")) {
            connection.setRequestProperty("Proxy-Authorization", "Basic " + basic());
        } else if (!user.isEmpty()) {
            // A header would go through the tunnel, to the provider.
            connection.setAuthenticator(new OneLogin());
        }
        return connection;
    }

    List<String> secrets() {
        return List.of(password, basic());
    }

    private String basic() {
        return Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8));
    }

    /** Answers only the proxy, and once: the JDK would try a wrong password twenty times. */
    private final class OneLogin extends Authenticator {
        private boolean given;

        @Override
        protected @Nullable PasswordAuthentication getPasswordAuthentication() {
            if (given || getRequestorType() != RequestorType.PROXY) {
                return null;
            }
            given = true;
            return new PasswordAuthentication(user, password.toCharArray());
        }
    }

    private static Optional<String> firstSet(Map<String, String> environment, String... names) {
        return Stream.of(names)
                .flatMap(name -> Stream.of(name, name.toUpperCase(Locale.ROOT)))
                .filter(name -> !Endpoint.setting(environment, name).isEmpty())
                .findFirst();
    }

    /** An entry is {@code *}, a block of addresses, or an address or a domain, with or without a port. */
    private static boolean covers(String entry, String host, int port) {
        String[] block = entry.split("/", 2);
        Optional<InetAddress> first = literal(block[0]);
        if (first.isPresent()) {
            int bits = block.length == 2 && block[1].matches("\\d{1,3}") ? Integer.parseInt(block[1]) : 128;
            return literal(host)
                    .filter(own -> sharePrefix(own, first.get(), bits))
                    .isPresent();
        }
        String domain = entry.replaceFirst(":" + port + "$", "").replaceFirst("^\\*?\\.", "");
        return domain.equals("*") || host.equals(domain) || (!domain.isEmpty() && host.endsWith("." + domain));
    }

    private static boolean sharePrefix(InetAddress one, InetAddress other, int bits) {
        int length = one.getAddress().length;
        BigInteger difference = new BigInteger(1, one.getAddress()).xor(new BigInteger(1, other.getAddress()));
        return length == other.getAddress().length && difference.bitLength() <= Math.max(0, 8 * length - bits);
    }

    private static Optional<InetAddress> literal(String host) {
        try {
            return Optional.of(InetAddress.ofLiteral(host));
        } catch (IllegalArgumentException isAName) {
            return Optional.empty();
        }
    }

    private static String decoded(String text) {
        return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
    }
}
