package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.internal.fleet.SandboxRecord.Access;
import dev.slotrun.e2b.internal.fleet.SandboxRecord.Mount;
import dev.slotrun.e2b.internal.fleet.SandboxRecord.State;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Fields;
import dev.slotrun.http.HttpError;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Turns a create request into a running sandbox. Every refusal comes before the launcher is asked. */
public final class Creation {
    public static final int DEFAULT_TIMEOUT_SECONDS = 300;
    private static final int MAX_MOUNTS = 16;

    private final Fleet fleet;
    private final Storage storage;
    private final Origin.Finder origins;

    /** What each request with an {@code Idempotency-Key} made, for as long as that exists. */
    private final Map<List<String>, Attempt> attempts = new ConcurrentHashMap<>();

    private static final class Attempt {
        volatile @Nullable Sandbox made;
    }

    public Creation(Fleet fleet, Storage storage, Origin.Finder origins) {
        this.fleet = fleet;
        this.storage = storage;
        this.origins = origins;
    }

    public Sandbox create(String owner, Fields body, @Nullable String idempotencyKey) {
        if (idempotencyKey == null) {
            return create(owner, body);
        }
        attempts.values().removeIf(old -> old.made != null && !old.made.exists());
        List<String> key = List.of(owner, idempotencyKey);
        Attempt attempt = attempts.computeIfAbsent(key, _ -> new Attempt());
        synchronized (attempt) {
            try {
                Sandbox made = Objects.requireNonNullElseGet(attempt.made, () -> create(owner, body));
                attempt.made = made;
                return made;
            } catch (RuntimeException error) {
                attempts.remove(key);
                throw error;
            }
        }
    }

    private Sandbox create(String owner, Fields body) {
        origins.prepare(body.requiredText("templateID"));
        Sandbox sandbox;
        synchronized (storage) {
            sandbox = fleet.admit(parse(owner, body));
        }
        try {
            sandbox.create();
        } catch (HttpError error) {
            throw error.code().equals("missing")
                    ? noTemplate(sandbox.record().spec().template())
                    : error;
        }
        origins.countSpawn(sandbox.record().owner(), sandbox.record().spec().template());
        return sandbox;
    }

    /** A sandbox like {@code source}, with tokens of its own. {@code image} holds the source's files. */
    public Sandbox fork(SandboxRecord source, String image, int timeoutSeconds) {
        SandboxRecord.Spec old = source.spec();
        Access access = Access.withNewTokens(
                old.access().secure(),
                old.access().publicTraffic(),
                old.access().hostMask());
        var spec = new SandboxRecord.Spec(
                old.template(),
                image,
                old.size(),
                old.metadata(),
                old.env(),
                old.mounts(),
                timeoutSeconds,
                old.onTimeout(),
                old.autoResume(),
                access,
                old.alias(),
                old.setup());
        Sandbox sandbox;
        synchronized (storage) {
            // The source may have ended since, and its volumes gone.
            old.mounts().forEach(mount -> storage.ownedVolume(source.owner(), mount.volumeId()));
            sandbox = fleet.admit(SandboxRecord.planned(source.owner(), spec, source.outbound()));
        }
        sandbox.create();
        sandbox.log("warn", "Forked from " + source.id() + " with its files, and without its memory and processes");
        return sandbox;
    }

    private SandboxRecord parse(String owner, Fields body) {
        Origin origin = origins.find(owner, body.requiredText("templateID"));
        Fields network = body.object("network");
        Fields autoResume = body.object("autoResume");
        State paused = body.flag("autoPauseMemory", true) ? State.FROZEN : State.STOPPED;
        Access access = Access.withNewTokens(
                body.flag("secure", true),
                network.flag("allowPublicTraffic", true),
                network.text("maskRequestHost", ""));
        SandboxRecord.Spec spec = new SandboxRecord.Spec(
                origin.id(),
                origin.image(),
                origin.size(),
                body.object("metadata").asTexts(),
                Wire.variables(body, "envVars"),
                mounts(owner, body.objects("volumeMounts")),
                body.wholeNumber("timeout", DEFAULT_TIMEOUT_SECONDS, Integer.MAX_VALUE),
                body.flag("autoPause", false) ? paused : null,
                autoResume.flag("enabled", false),
                access,
                origin.alias(),
                origin.setup());
        Outbound outbound = Outbound.parse(body.flag("allow_internet_access", true), network);
        if (body.has("mcp")) {
            throw Refusals.invalid("the option mcp is not supported by Slotrun; start MCP servers as commands");
        }
        List.of(body, network, autoResume).forEach(Fields::refuseOthers);
        if (!access.hostMask().matches("[!-~]*")) {
            throw Refusals.invalid("network.maskRequestHost must be a host name, such as localhost:${PORT}");
        }
        return SandboxRecord.planned(owner, spec, outbound);
    }

    private List<Mount> mounts(String owner, List<Fields> requested) {
        List<Mount> mounts = new ArrayList<>();
        for (Fields mount : requested) {
            String name = mount.requiredText("name");
            String path = mount.requiredText("path").replaceFirst("(?<=.)/$", "");
            mount.refuseOthers();
            if (mounts.size() == MAX_MOUNTS
                    || mounts.stream().anyMatch(other -> other.path().equals(path))) {
                throw Refusals.invalid(
                        "volumeMounts takes up to " + MAX_MOUNTS + " volumes, each at a path of its own");
            }
            Storage.Volume volume = storage.volumes(owner).stream()
                    .filter(one -> one.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> Refusals.notFound("volume " + name));
            mounts.add(new Mount(name, path, volume.id()));
        }
        return mounts;
    }

    public static HttpError noTemplate(String template) {
        return Refusals.of(
                "not_found",
                "template '" + template
                        + "' was not found; build it, or name a snapshot or one from `slotrun template list`");
    }
}
