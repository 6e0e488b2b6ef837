/* The handshake in which a client and a service on one host prove that they own their keys.
 *
 *   1. The service sends a challenge.
 *   2. The client sends its public key, its own challenge, and its proof.
 *   3. The service sends its proof.
 *
 * A challenge is a new X25519 public key. A proof is a MAC under the secret that the challenge
 * shares with the prover's CURVE key, so not even the verifier's own CURVE key can forge it.
 *
 * A proof also covers the instance, the running kernel and the network namespace. The service holds
 * the socket's name in that namespace for as long as it answers for the instance. So nobody can sit
 * between the two ends, and what follows needs no encryption. docs/internals/protocol.md has the
 * layout. */
#ifndef TRANSPORT_SAME_HOST_PROOF_H
#define TRANSPORT_SAME_HOST_PROOF_H

#include "base/blob.h"
#include "base/identity.h"
#include "base/key.h"

enum { BOOT_ID_LENGTH = 36, PROOF_SIZE = 32, CLIENT_PROOF_SIZE = 2 * KEY_BYTES + PROOF_SIZE };

/* What both proofs cover, byte for byte. */
typedef struct transcript {
    identity instance;
    char boot_id[BOOT_ID_LENGTH];
    uint8_t network_namespace[sizeof(uint64_t)];
    uint8_t service_key[KEY_BYTES], service_challenge[KEY_BYTES];
    uint8_t client_key[KEY_BYTES], client_challenge[KEY_BYTES];
} transcript;

/* One end's state. A service prepares one, and copies it for each client. */
typedef struct handshake {
    transcript covered;
    uint8_t challenge_secret[KEY_BYTES];
} handshake;

/* False if the key is none, or if the kernel or the thread's namespace cannot be identified. */
bool handshake_prepare(handshake *self, const identity *instance, const char *service_key);

/* These make the three messages, each from the one before, for the caller to release. They give
 * NULL if that message is wrong, or if memory or random bytes are lacking. */
blob *handshake_challenge(handshake *self);
blob *handshake_prove_client(handshake *self, const key_pair *own, const blob *challenge);
blob *handshake_prove_service(handshake *self, const key_pair *own, const blob *client_proof);

bool handshake_check_service(const handshake *self, const blob *service_proof);

/* For the service, once it has made its proof. */
key_text handshake_client_key(const handshake *self);

#endif
