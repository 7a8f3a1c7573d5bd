package dev.slotrun.e2b;

import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.Runner;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.base.FileStatus;
import dev.slotrun.base.JsonLog;
import dev.slotrun.base.Lease;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.database.Database;
import dev.slotrun.e2b.internal.control.ControlPlane;
import dev.slotrun.e2b.internal.edge.Certificates;
import dev.slotrun.e2b.internal.edge.ProxyAuthority;
import dev.slotrun.e2b.internal.edge.Router;
import dev.slotrun.e2b.internal.fleet.ClosedRanges;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Records;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.proxy.NameProxy;
import dev.slotrun.e2b.internal.proxy.Secrets;
import dev.slotrun.e2b.internal.templates.Templates;
import dev.slotrun.e2b.internal.traffic.VolumeContent;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.WebServer;
import dev.slotrun.spi.LauncherLine;
import dev.slotrun.tenants.Audit;
import dev.slotrun.tenants.Tenants;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.function.Consumer;

/** Serves E2B's protocol on one port. Closing it leaves the sandboxes running, for the next server to take up. */
public final class E2bServer implements AutoCloseable {
    private final Deque<AutoCloseable> parts = new ArrayDeque<>();
    private int port;
    private Consumer<String> removal = _ -> {};

    private E2bServer() {}

    /**
     * Returns once the templates are built and requests are served.
     *
     * @param runner whose launcher is root, runs from the installation and has a sandbox folder
     * @param tenants the service's, which on one machine are those of the state folder
     * @param progress takes lines for the operator, among them a key that was made
     */
    public static E2bServer start(
            E2bSettings settings, Runner runner, ArtifactStore artifacts, Tenants tenants, Consumer<String> progress)
            throws IOException {
        if (!LauncherLine.of(runner).info().slots()) {
            throw new IllegalArgumentException(
                    "--e2b-port needs the root launcher; start serve as root, or run `slotrun launcher` as root and pass --launcher");
        }
        E2bServer server = new E2bServer();
        try {
            server.assemble(settings, new Machines(LauncherLine.of(runner)), artifacts, tenants, progress);
            return server;
        } catch (HttpError refusal) {
            server.close();
            throw new IOException(refusal.getMessage(), refusal);
        } catch (IOException | RuntimeException error) {
            server.close();
            throw error;
        }
    }

    @TrustedPaths(OWN)
    private void assemble(
            E2bSettings settings,
            Machines machines,
            ArtifactStore artifacts,
            Tenants tenants,
            Consumer<String> progress)
            throws IOException {
        Path folder = Records.folderIn(settings.stateDir());
        own(Lease.tryTake(folder.resolve("lock"))
                .orElseThrow(() -> new IOException(
                        "another service has the sandboxes of " + settings.stateDir() + "; pass another --state-dir")));
        Tenants local = Tenants.inStateFolder(settings.stateDir(), Map.of());
        ApiKeys keys = ApiKeys.open(settings.stateDir(), local.keys())
                .telling((action, key) ->
                        JsonLog.write(Audit.line("service", action, "user", key.user(), "key_id", key.id())));
        Owners owners = new Owners(local, tenants);
        Database database = own(Records.open(settings.stateDir()));
        Secrets secrets = new Secrets(database, local.secrets());
        NameProxy proxy = new NameProxy(settings.egress(), new ProxyAuthority(folder), secrets);
        Fleet fleet = own(new Fleet(machines, database, proxy, settings.maxSandboxes(), owners::count));
        KeyStore identity =
                Certificates.identity(settings.domainName(), settings.certificate(), settings.key(), folder);
        WebServer listener = own(WebServer.bindGateway(settings.host(), settings.port(), "--e2b-port", identity));
        port = listener.port();

        String service = database.query("SELECT id FROM service", row -> row.getString(1))
                .getFirst();
        machines.prepare(service, settings.interpreter(), settings.egress(), progress);
        if (!settings.egress().openToAll().isEmpty()) {
            progress.accept(ClosedRanges.LIMIT_OF_ALLOW_HOST);
        }
        JsonNode survey = machines.survey(true);
        Storage storage = new Storage(machines, database, fleet);
        fleet.start(survey);
        storage.removeGarbage(survey);
        Templates templates =
                own(new Templates(database, machines, fleet, storage, settings, folder.resolve("uploads")));

        String domain = settings.domain().contains(":") ? settings.domain() : settings.domain() + ":" + port;
        keys.ensureFirst(settings.firstKey(), key -> owners.knows(key, progress), progress);
        removal = owner -> {
            // In this order, because each may be using what comes after it.
            fleet.discardAllOf(owner);
            templates.removeAllOf(owner);
            storage.removeAllOf(owner);
            secrets.list(owner).forEach(secret -> secrets.delete(owner, secret));
        };
        ControlPlane routes = new ControlPlane(
                owners::of,
                fleet,
                storage,
                templates,
                secrets,
                artifacts,
                settings.size(),
                domain.replaceFirst(":443$", ""));
        listener.start(new Router(fleet, routes, new VolumeContent(machines, storage, fleet.space())));
    }

    /** Ends the sandboxes of a user who is being deleted, and removes their snapshots, volumes, templates and secrets. */
    public void dismiss(String user) {
        removal.accept(user);
    }

    /** How many sandboxes, snapshots, volumes, templates, secrets and folders of uploads a user has. Only a server can remove them. */
    public static int holdingsOf(String user, Path stateDir) throws IOException {
        if (!Records.existIn(stateDir)) {
            return 0;
        }
        try (Database database = Records.open(stateDir)) {
            return database.query("""
                    SELECT (SELECT count(*) FROM sandboxes WHERE record ->> 'owner' = ?1)
                         + (SELECT count(*) FROM snapshots WHERE owner = ?1) + (SELECT count(*) FROM volumes WHERE owner = ?1)
                         + (SELECT count(*) FROM templates WHERE owner = ?1) + (SELECT count(*) FROM secrets WHERE owner = ?1)""", row -> row.getInt(1), user).getFirst()
                    + (FileStatus.find(stateDir.resolve("e2b/uploads").resolve(user))
                                    .isPresent()
                            ? 1
                            : 0);
        }
    }

    private <T extends AutoCloseable> T own(T part) {
        parts.push(part);
        return part;
    }

    public int port() {
        return port;
    }

    @Override
    public void close() {
        while (!parts.isEmpty()) {
            try {
                parts.pop().close();
            } catch (Exception error) {
                System.getLogger("dev.slotrun").log(Level.WARNING, "while stopping the E2B server: " + error);
            }
        }
    }
}
