"""Why a case fails."""
