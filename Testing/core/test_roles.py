"""Roles from names and headers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multispectral.image.roles import ROLES, choose_role, guess_role, known_role

NAMES = {
    "t1": """sub-01_ses-post_T1w; T1 w/o contrast; T1 ohne KM; AX T1 C-; T1 -C; sub-C_T1w; post_op_t1; t1n
        T1 pre contrast; t1_precontrast; T1_noncontrast; T1 sans gado; T1 nativ; AX T1 FLAIR; reg_t1
        t1_reg_flair; t1_to_t1ce; t1_reg_t1_post; sub-01_ce-none_T1w; sub-01_desc-preproc_T1w; C-spine T1
        t1_tirm_tra_dark-fluid; T1 for planning CT; 3DT1; T1 unenhanced; sub-gd_space-FLAIR_T1w; T1 pre-Gd
        sub-01_acq-mprage_T1w; T1 postprocessed; T1 FOV 24 cm; t1_mprage_sag; case_2_t1
        T1 before contrast; T1 contrast-free; T1 prior to gad; T1 utan kontrast; T1 s/ contraste
        T1 post fossa; T1 not enhanced; T1 sans injection""",
    "t1c": """T1_postcontrast; T1_gadolinium; sub-01_ses-pre_ce-gad_T1w; case7_t1ce.nii.gz; AX T1 post; T1+C
        pre-op T1 Gd; t1c_on_ct; T1 mit KM; AX T1 C+; CE-T1; T1PostContrast; patient no 5 T1 Gd; mprage_t1c
        sub-01_acq-gad_T1w; sub-01_ce-Clariscan_T1w; t1ce_reg_t1; T1 FLAIR +C; BraTS-GLI-00001-000-t1c
        T1 without FS post Gd; T1-c; sub-01_T1-post; T1 w/ contrast; t1gadolinium
        T1 apres injection; T1_wC; T1 Clariscan; T1 late enhancement; T1 after contrast""",
    "flair": """sub-01_space-T1w_FLAIR; flair_reg_t1; t2_flair_tra; flair_reg_to_t1; flair2t1; space-T1w_FLAIR
        flair_in_t1_space; t2_tirm_tra_dark-fluid; T2_SPACE_FLAIR; t2-space-flair; 3DFLAIR; FLAIR post Gd
        FLAIR_coreg_T1c; flair_registered_to_T1_post; sub-01_acq-FLAIR_T2w; BraTS-GLI-00001-000-t2f""",
    "t2": "sub-01_space-T1w_T2w; t2_tse_tra; t2_reg_flair; T2WI; t2_on_ct",
    "adc": "dwi_adc; sub-01_desc-adc_dwi; Apparent Diffusion Coefficient (mm2/s); adc_to_t2",
    "ct": "planning CT; ct_to_mr; CT w/o contrast; ct_reg_t1",
    "pet": "sub-01_trc-FDG_space-T1w_pet; pet_on_ct",
    None: """petra; pet_ct; mr_on_ct; T2*; t1_map; MR for planning CT; flair_t1; t1_t2; pd+t2; T1 pre post
        T1 w/wo contrast; t1_t1ce; T1 post subtraction; t2_fl2d_tra_hemo; mask_in_t1; sub-01_space-T1w_dseg
        Exponential ADC; mri_ct; dwi_b0; T12; c_t1; ct1""",
}


@pytest.mark.parametrize("role", NAMES)
def test_names_as_scanners_and_pipelines_write_them(role):
    names = [name.strip() for line in NAMES[role].splitlines() for name in line.split(";")]
    assert {name: guess_role(name) for name in names if guess_role(name) != role} == {}


def test_a_typed_role_may_deny_the_contrast_agent():
    assert [known_role(text) for text in ("T1 C-", "T1 C+", "T1-c")] == ["t1", "t1c", "t1c"]


def test_the_header_outranks_the_file_and_that_the_folder():
    assert choose_role("AX FLAIR", "t1", "t2", modality="MR") == "flair"
    assert choose_role("series 4", "t1", "t2", modality="MR") == "t1"
    assert choose_role("pd+t2", "t1", modality="MR") is None
    assert choose_role("", "MR for planning CT", modality="MR") is None
    assert choose_role("", "ct", "t2", modality="MR") == "t2"
    assert choose_role("T1 fusion", modality="CT") == "ct"


def test_the_contrast_agent_decides_where_the_name_is_silent():
    assert choose_role("AX T1", contrast_agent="15ml Dotarem") == "t1c"
    assert choose_role("AX T1", contrast_agent="NONE") == "t1"
    assert choose_role("AX T1 pre", contrast_agent="15ml Dotarem") == "t1"


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["sub", "ses", "space", "run", "from"]), st.sampled_from([*ROLES, "post", "gad"]))
def test_bids_entities_about_other_things_never_change_the_role(key, value):
    for suffix, role in (("T1w", "t1"), ("T2w", "t2"), ("FLAIR", "flair"), ("ce-gad_T1w", "t1c")):
        assert guess_role(f"sub-7_{key}-{value}_{suffix}") == role
