package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.http.Routes;
import dev.slotrun.http.WebServer;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The ports on which a command serves its signed URLs. Each opens when a server first needs it. */
final class DownloadPorts implements Closeable {
    private final Routes routes = new Routes();
    private final Servers.@Nullable Address listen;
    private final Servers.@Nullable Url publicUrl;
    private final Map<String, WebServer> byHost = new HashMap<>();

    DownloadPorts(
            Downloads downloads, Servers.@Nullable Address listen, Servers.@Nullable Url publicUrl, Progress progress) {
        this.listen = listen;
        this.publicUrl = publicUrl;
        DownloadRoute.addTo(routes, downloads, progress);
    }

    Servers.Url urlFor(Servers.Address server) {
        String host = listen != null ? listen.host() : OwnUrl.facing(server).getHostAddress();
        try {
            WebServer ours = byHost.get(host);
            if (ours == null) {
                ours = WebServer.bind(
                        InetAddress.getByName(host).getHostAddress(), listen == null ? 0 : listen.port(), "--listen");
                byHost.put(host, ours);
                ours.start(routes);
            }
            return publicUrl != null ? publicUrl : OwnUrl.of(ours, server, "leave --listen out, or add --public-url");
        } catch (UnknownHostException _) {
            throw new IllegalArgumentException("--listen " + listen + " is no address of this machine; try 0.0.0.0:0");
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void close() throws IOException {
        for (WebServer server : byHost.values()) {
            server.close();
        }
    }
}
