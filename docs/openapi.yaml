openapi: 3.1.0
info:
  title: Slotrun
  version: 0.1.0
  license:
    name: Apache-2.0
    identifier: Apache-2.0
servers:
  - url: http://127.0.0.1:8080
security:
  - workspaceToken: []
  - bearer: []

paths:
  /health:
    get:
      operationId: getHealth
      summary: Whether the service takes commands, and what it enforces
      security: []
      responses:
        "200": { $ref: "#/components/responses/Health" }
        "503": { $ref: "#/components/responses/Health" }
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      security: []
      responses:
        "200":
          description: The text exposition format
          content:
            text/plain:
              schema: { type: string }
  /api/artifacts:
    get:
      operationId: listArtifacts
      summary: The caller's artifacts
      parameters:
        - $ref: "#/components/parameters/User"
      responses:
        "200":
          description: Each artifact, in short
          content:
            application/json:
              schema:
                type: object
                required: [artifacts]
                properties:
                  artifacts:
                    type: array
                    items:
                      $ref: "#/components/schemas/ArtifactRef"
                      required: [version, type, files, size]
        default: { $ref: "#/components/responses/ArtifactError" }
  /api/artifacts/{id}:
    parameters:
      - $ref: "#/components/parameters/User"
      - $ref: "#/components/parameters/ArtifactId"
    get:
      operationId: getArtifact
      summary: An artifact's document
      parameters:
        - $ref: "#/components/parameters/ArtifactVersion"
      responses:
        "200": { $ref: "#/components/responses/Artifact", description: The stored document }
        default: { $ref: "#/components/responses/ArtifactError" }
    put:
      operationId: putArtifact
      summary: Store a tar, tar.gz or zip archive as the next version
      requestBody:
        required: true
        content:
          application/octet-stream: {}
      responses:
        "200": { $ref: "#/components/responses/Artifact", description: "Unchanged, so the version is reused" }
        "201": { $ref: "#/components/responses/Artifact", description: A new version }
        default: { $ref: "#/components/responses/ArtifactError" }
  /api/artifacts/{id}/archive:
    get:
      operationId: exportArtifact
      summary: An artifact's files
      parameters:
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/ArtifactId"
        - $ref: "#/components/parameters/ArtifactVersion"
        - { name: files_only, in: query, schema: { type: boolean, default: false } }
      responses:
        "200":
          description: A tar archive
          content:
            application/x-tar: {}
        default: { $ref: "#/components/responses/ArtifactError" }
  /api/execute:
    post:
      operationId: execute
      summary: Run a command confined, and collect its value
      parameters:
        - $ref: "#/components/parameters/User"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ExecuteRequest" }
      responses:
        "200": { $ref: "#/components/responses/Ran", description: "It ran, whatever its exit code" }
        "408": { $ref: "#/components/responses/Ran", description: It was ended at its timeout }
        "400": { $ref: "#/components/responses/NotRun", description: "A malformed body, user id or path" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/NotRun", description: "The user has no slot, sent no guard, or asked for graalpy without --allow-graalpy" }
        "404": { $ref: "#/components/responses/NotRun", description: An unknown artifact }
        "413": { $ref: "#/components/responses/NotRun", description: The body is over 4 MiB }
        "429": { $ref: "#/components/responses/NotRun", description: This user's queue is full; see Retry-After }
        "500": { $ref: "#/components/responses/NotRun", description: "A protection is unavailable, or the launch failed" }
        "503": { $ref: "#/components/responses/NotRun", description: The service is shutting down }

components:
  securitySchemes:
    workspaceToken: { type: apiKey, in: header, name: X-Workspace-Token }
    bearer: { type: http, scheme: bearer }

  parameters:
    ArtifactId: { name: id, in: path, required: true, schema: { type: string } }
    ArtifactVersion:
      name: version
      in: query
      description: Absent means the newest.
      schema: { type: integer, minimum: 1 }
    User:
      name: X-User-ID
      in: header
      description: Absent means DEFAULT_USER_ID, else `default`.
      schema: { type: string, pattern: "^[a-zA-Z0-9_-]{1,128}$" }

  responses:
    Artifact:
      description: An artifact
      content:
        application/json:
          schema: { $ref: "#/components/schemas/ArtifactRef", required: [version] }
    ArtifactError:
      $ref: "#/components/responses/Unauthorized"
      description: "400 bad input, 401 no token, 404 unknown, 409 a refused export, 413 past a limit, 500 damaged content"
    Unauthorized:
      description: The token is missing or wrong
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: { type: string }
    Health:
      description: 200 while it takes commands, 503 while it does not
      content:
        application/json:
          schema:
            type: object
            required: [status, docs_dir, shell_sandbox]
            properties:
              status: { type: string }
              docs_dir: { type: string }
              shell_sandbox:
                type: object
                required: [available, backend, detail, enforced, not_enforced]
                properties:
                  available: { type: boolean }
                  backend: { type: string }
                  detail: { type: string }
                  enforced: { $ref: "#/components/schemas/Strings" }
                  not_enforced: { $ref: "#/components/schemas/Strings" }
    Ran:
      description: The command ran
      content:
        application/json:
          schema: { $ref: "#/components/schemas/ExecuteReply", required: [data] }
    NotRun:
      description: The command did not run, or did not run to its end
      content:
        application/json:
          schema: { $ref: "#/components/schemas/ExecuteReply", required: [error] }

  schemas:
    ArtifactRef:
      type: object
      required: [id]
      properties:
        id: { type: string }
        version: { type: [integer, "null"], minimum: 1 }
    Strings:
      type: [array, "null"]
      items: { type: string }
    ExecuteRequest:
      type: object
      description: Unknown fields are ignored, and null stands for absent.
      required: [command]
      properties:
        command: { type: string, description: Run as by /bin/sh -c. }
        working_directory: { type: [string, "null"], description: Inside the docs folder. It grants nothing. }
        timeout: { type: [integer, "null"], description: Seconds. Absent or 0 is 3600; negative is 60. }
        use_shell: { type: [boolean, "null"], description: No effect. }
        extra_env:
          type: [object, "null"]
          additionalProperties: { type: [string, "null"] }
        folder_guard:
          type: [object, "null"]
          properties:
            enabled: { type: [boolean, "null"] }
            read_paths: { $ref: "#/components/schemas/Strings" }
            write_paths: { $ref: "#/components/schemas/Strings" }
            blocked_paths: { $ref: "#/components/schemas/Strings" }
            blocked_write_paths: { $ref: "#/components/schemas/Strings" }
            deny_network: { type: [boolean, "null"] }
            strict_allowlist: { type: [boolean, "null"], description: No effect; a guard always is one. }
        limits:
          type: [object, "null"]
          description: Each is capped by the server's own.
          properties:
            memory_mb: { type: [integer, "null"], minimum: 16 }
            processes: { type: [integer, "null"], minimum: 1 }
            cpus: { type: [number, "null"], minimum: 0.01 }
            tmp_mb: { type: [integer, "null"], minimum: 1 }
        engine: { enum: [auto, cold, graalpy, null] }
        artifacts:
          type: [array, "null"]
          items: { $ref: "#/components/schemas/ArtifactRef" }
        collect_artifact:
          type: [object, "null"]
          required: [id, path]
          properties:
            id: { type: string }
            path: { type: string }
    ExecuteReply:
      type: object
      required: [success, message]
      additionalProperties: false
      properties:
        success: { type: boolean }
        message: { type: string }
        error: { type: string }
        data:
          type: object
          required: [stdout, stderr, exit_code, execution_time_ms, command]
          additionalProperties: false
          properties:
            stdout: { type: string }
            stderr: { type: string }
            exit_code: { type: integer, description: 128 plus the signal for death by one; -1 on a timeout. }
            execution_time_ms: { type: integer }
            command: { type: string }
            engine: { enum: [warm, cold, graalpy] }
            output: { description: The value in result.json. Absent if this command wrote none. }
            output_error: { type: string }
            artifacts:
              type: array
              items: { $ref: "#/components/schemas/ArtifactRef" }
            collected_artifact: { $ref: "#/components/schemas/ArtifactRef" }
            limit_exceeded: { enum: [memory, processes, tmp] }
            ignored_env: { $ref: "#/components/schemas/Strings" }
            unenforced_blocks: { $ref: "#/components/schemas/Strings" }
            stdout_total_bytes: { type: integer }
            stderr_total_bytes: { type: integer }
