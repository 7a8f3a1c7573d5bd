package dev.slotrun.e2b.internal.proxy;

import dev.slotrun.e2b.internal.fleet.ClosedRanges;
import dev.slotrun.e2b.internal.fleet.Doorway;
import dev.slotrun.e2b.internal.fleet.Outbound;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.egress.Egress;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.SequenceInputStream;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;

/** Judges a sandbox's connection by the name in its first bytes, and makes it from the service's own network. */
public final class NameProxy implements Doorway.Proxy {
    /** As in the launcher's filter. */
    private static final int PORT = 49985;

    private static final int CONNECT_MILLIS = 10_000;

    private final Egress egress;
    private final Authority authority;
    private final Secrets secrets;

    /** Signs for any name. Only sandboxes trust it. */
    public interface Authority {
        String certificate() throws IOException;

        SSLContext serverFor(String name) throws IOException;
    }

    public NameProxy(Egress egress, Authority authority, Secrets secrets) {
        this.egress = egress;
        this.authority = authority;
        this.secrets = secrets;
    }

    @Override
    public Doorway attend(Sandbox sandbox, Outbound rules) {
        if (!rules.headers().isEmpty()) {
            try {
                sandbox.tell("trust", Map.of("certificate", authority.certificate()));
            } catch (IOException error) {
                throw Refusals.of("internal", "cannot make the authority for header rules: " + error.getMessage());
            }
        }
        return Doorway.open(sandbox, PORT, (client, dialled, tie) -> serve(sandbox, rules, client, dialled, tie));
    }

    private void serve(
            Sandbox sandbox, Outbound rules, Doorway.Client client, InetSocketAddress dialled, Consumer<Socket> tie)
            throws IOException {
        int port = dialled.getPort();
        if (!rules.proxiedPorts().contains(port)) {
            return;
        }
        Greeting greeting = port == Outbound.HTTPS ? Greeting.ofTls(client.in()) : Greeting.ofHttp(client.in());
        String name = greeting.name();
        var again = new Doorway.Client(
                new SequenceInputStream(new ByteArrayInputStream(greeting.bytes()), client.in()), client.out());
        // The address that the sandbox dialled for an allowed name is ignored, or any address could pass under that
        // name.
        List<InetAddress> targets =
                rules.allows(name) ? List.of(InetAddress.getAllByName(name)) : allowed(rules, dialled);
        Map<String, String> headers = port == Outbound.HTTPS ? rules.headersFor(name) : Map.of();
        try (Socket server = connect(targets, port)) {
            tie.accept(server);
            if (headers.isEmpty()) {
                again.joinTo(server);
            } else {
                new Interception(sandbox, name, headers, secrets).run(again, authority.serverFor(name), server);
            }
        }
    }

    private static List<InetAddress> allowed(Outbound rules, InetSocketAddress dialled) throws IOException {
        try {
            return Stream.<InetAddress>of(Inet4Address.ofLiteral(dialled.getHostString()))
                    .filter(rules::allows)
                    .toList();
        } catch (IllegalArgumentException malformed) {
            throw new IOException(malformed);
        }
    }

    private Socket connect(List<InetAddress> targets, int port) throws IOException {
        IOException failure = new IOException("the sandbox's rules do not allow it");
        for (InetAddress address : targets) {
            if (ClosedRanges.areOpenAt(egress, address, port)) {
                // With no proxy that the JVM may have been given, since this very address was judged.
                Socket server = new Socket(java.net.Proxy.NO_PROXY);
                try {
                    server.connect(new InetSocketAddress(address, port), CONNECT_MILLIS);
                    return server;
                } catch (IOException error) {
                    server.close();
                    failure = error;
                }
            }
        }
        throw failure;
    }
}
