package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.base.IoErrors;
import dev.slotrun.http.WebServer;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;

/** Where an environment server finds a port of ours. */
final class OwnUrl {
    private OwnUrl() {}

    /** Refuses a port that the server cannot reach: it would be reset, and then get no file. */
    static Servers.Url of(WebServer ours, Servers.Address server, String remedy) {
        InetAddress address = ours.address();
        if (address.isAnyLocalAddress()) {
            address = facing(server);
        } else if (ours.isLoopback() && !isThisMachine(server)) {
            throw new ArtifactException(
                    ArtifactException.Reason.INVALID,
                    "%s is another machine, and cannot fetch files from %s; %s"
                            .formatted(server, address.getHostAddress(), remedy));
        }
        String host = address.getHostAddress().replaceFirst("%.*", "");
        return Servers.Url.parse("http://%s:%d".formatted(host.contains(":") ? "[" + host + "]" : host, ours.port()));
    }

    /** Our address on the route to the server. Nothing is sent. */
    static InetAddress facing(Servers.Address server) {
        try (DatagramSocket socket = new DatagramSocket()) {
            socket.connect(new InetSocketAddress(InetAddress.getByName(server.host()), server.port()));
            return socket.getLocalAddress();
        } catch (IOException failure) {
            throw noRoute(server, failure);
        }
    }

    private static boolean isThisMachine(Servers.Address server) {
        try {
            InetAddress theirs = InetAddress.getByName(server.host());
            return theirs.isLoopbackAddress() || theirs.isAnyLocalAddress() || theirs.equals(facing(server));
        } catch (UnknownHostException failure) {
            throw noRoute(server, failure);
        }
    }

    private static ArtifactException noRoute(Servers.Address server, IOException failure) {
        return new ArtifactException(
                ArtifactException.Reason.IO, "cannot find the route to " + server + ": " + IoErrors.describe(failure));
    }
}
