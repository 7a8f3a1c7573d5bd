package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.artifacts.Delivery;
import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.http.WebServer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code serve} for loads into environment servers. */
public final class ServedLoadOptions {
    @Option(
            names = "--load-target",
            paramLabel = "HOST:PORT",
            description = "An environment server that callers may load artifacts into. Repeatable. Default: none.")
    private List<String> targets = new ArrayList<>();

    @Option(
            names = "--public-url",
            paramLabel = "URL",
            description = "This service, as those servers reach it for their files. Default: its own address.")
    private @Nullable String publicUrl;

    /** Checks the flags, and starts nothing. */
    public LoadRoute route(ArtifactStore store, WebServer server) {
        Set<Servers.Address> listed =
                targets.stream().map(Servers.Address::parse).collect(Collectors.toSet());
        Downloads downloads = store.downloads();
        if (publicUrl != null) {
            Servers.Url site = Servers.Url.parse(publicUrl);
            return new LoadRoute(listed, downloads, Delivery.fromSite(downloads, _ -> site));
        }
        String remedy = "start the service with another --host, or with --public-url";
        return new LoadRoute(
                listed, downloads, Delivery.fromStorageOrSite(downloads, target -> OwnUrl.of(server, target, remedy)));
    }
}
