C     Fixed form: ENTRY, alternate returns and an EXTERNAL argument.
C     flags: -std=legacy
      PROGRAM ENTRYS
      INTEGER I, TOTAL, LOW, HIGH
      EXTERNAL ADD
      LOW = 0
      HIGH = 0
      CALL RESET(TOTAL)                 ! count: 1; calls reset: 1
      DO 30 I = 1, 9                    ! count: 10; loop: 1 entries, 9 trips
         CALL GRADE(I, *10, *20)        ! count: 9; calls grade: 9
         CALL ADD(TOTAL)                ! count: 4; calls add: 4
         GO TO 30                       ! count: 4
   10    LOW = LOW + 1                  ! count: 2
         GO TO 30                       ! count: 2
   20    HIGH = HIGH + 1                ! count: 3
   30 CONTINUE
      CALL TWICE(ADD, TOTAL)            ! count: 1; calls twice: 1
      WRITE (*, '(3I6)') TOTAL, LOW, HIGH
      END
C
      SUBROUTINE GRADE(N, *, *)         ! calls: 9
      INTEGER N
      IF (N .LT. 3) RETURN 1            ! count: 9
      IF (N .GT. 6) THEN                ! count: 7
         RETURN 2                       ! count: 3
      END IF
      RETURN                            ! count: 4
      END
C
C     RESET runs on into ADD, which is not a call of ADD.
      SUBROUTINE RESET(TOTAL)           ! calls: 1
      INTEGER TOTAL
      TOTAL = 0                         ! count: 1
      ENTRY ADD(TOTAL)                  ! calls: 6
      TOTAL = TOTAL + 5                 ! count: 7
      END
C
      SUBROUTINE TWICE(ACTION, TOTAL)   ! calls: 1
      INTEGER TOTAL
      EXTERNAL ACTION
      CALL ACTION(TOTAL)                ! count: 1; calls add: 1
      CALL ACTION(TOTAL)                ! count: 1; calls add: 1
      END
